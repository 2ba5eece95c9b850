import type { TranscriptLine } from "../transcript.js";
import { STYLE } from "./html-style.js";
import { type Markup, markup } from "./markup.js";
import { type CheckResult, type Failure, type Report, type Status, statusOfRule } from "./report.js";
import { byRuleId, loadRules } from "./rules.js";
import { describeRoute, describeVerdict, problems } from "./terminal.js";
import { describeSchedule } from "./text.js";

/** One file that loads nothing and runs nothing. */
export function formatHtml(report: Report): string {
  const { role, subject, seed, verdict, checks } = report;
  const title = `Towline conformance of the ${role} ${subject?.name ?? ""}`.trim();
  const failures = checks.flatMap((check) => (check.failure ? failure(report, check, check.failure) : []));
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<h1>${title}</h1>
<p class="verdict ${verdict}">${describeVerdict(report)}</p>
${problems(report).map((line) => markup`<p>${line}</p>\n`)}
<dl>
<dt>Carriers</dt><dd>${subject?.carriers.join(", ") || "none"}</dd>
<dt>Exchanges</dt><dd>${subject?.exchanges.join(", ") || "none"}</dd>
<dt>Networks</dt><dd>${report.networks.map(({ name, engine }) => `${name} (${engine ?? "not started"})`).join(", ")}</dd>
<dt>Seed</dt><dd>${seed}</dd>
</dl>
${failures.length > 0 && markup`<h2>Failures and warnings</h2>\n${failures}`}
<h2>Requirements by network</h2>
<p>These are the rules that this run's checks name. A dash means that none of them runs on that network.</p>
${requirementMatrix(report)}
<h2>Checks by network</h2>
${checkMatrix(report)}
</body>
</html>
`.source;
}

function anchor({ id, network }: CheckResult): string {
  return `${id}-on-${network}`;
}

function cell(status: Status | undefined, failed: CheckResult | undefined): Markup {
  const text = `${status ?? "–"}${failed?.known ? " (known)" : ""}`;
  const content = failed?.failure ? markup`<a href="#${anchor(failed)}">${text}</a>` : text;
  return markup`<td class="status ${status?.replace(" ", "-")}">${content}</td>`;
}

function table({ networks }: Report, first: string, last: string, rows: readonly Markup[]): Markup {
  const heads = [first, ...networks.map(({ name }) => name), last];
  return markup`<div class="scroll"><table>
<thead><tr>${heads.map((head) => markup`<th scope="col">${head}</th>`)}</tr></thead>
<tbody>
${rows}</tbody>
</table></div>`;
}

function requirementMatrix(report: Report): Markup {
  const texts = loadRules();
  const rules = [...new Set(report.checks.flatMap(({ requirements }) => requirements))].sort(byRuleId);
  const rows = rules.map((rule) => {
    const cells = report.networks.map(({ name }) => {
      const here = report.checks.filter(({ network }) => network === name);
      const failed = here.find(({ failure }) => failure?.rule === rule);
      return cell(statusOfRule(rule, here), failed);
    });
    return markup`<tr><th scope="row">${rule}</th>${cells}<td class="about">${texts.get(rule)}</td></tr>\n`;
  });
  return table(report, "Rule", "Text", rows);
}

function checkMatrix(report: Report): Markup {
  const rows = [...new Set(report.checks.map(({ id }) => id))].map((id) => {
    const results = report.checks.filter((check) => check.id === id);
    const cells = report.networks.map(({ name }) => {
      const result = results.find(({ network }) => network === name);
      return cell(result?.status, result);
    });
    const reasons = new Set(results.flatMap(({ status, reason }) => (reason ? `${status}: ${reason}` : [])));
    const about = [results[0]?.summary, [...reasons].map((reason) => markup`<br><i>${reason}</i>`)];
    return markup`<tr><th scope="row">${id}</th>${cells}<td class="about">${about}</td></tr>\n`;
  });
  return table(report, "Check", "What it tests", rows);
}

function failure({ role }: Report, check: CheckResult, found: Failure): Markup {
  const { rule, text, expected, seen, replay, transcript = [] } = found;
  const schedule = found.schedule && describeSchedule(found.schedule);
  const steps = schedule?.steps.map((step) => markup`<li><code>${step}</code></li>`);
  return markup`<section id="${anchor(check)}">
<h3>${check.known && "Known: "}${check.status.toUpperCase()} ${check.id} on ${check.network}</h3>
<dl>
<dt>Rule</dt><dd><b>${rule}</b> ${text}</dd>
<dt>Expected</dt><dd>${expected}</dd>
<dt>Seen</dt><dd><code>${seen}</code></dd>
${schedule && markup`<dt>Schedule</dt><dd>${schedule.terms}<ol>${steps}</ol></dd>`}
${replay && markup`<dt>Replay</dt><dd><code>${replay}</code></dd>`}
</dl>
${transcript.length > 0 && diagram(role, transcript, rule)}
</section>
`;
}

/** The arrows are drawn by the style sheet, so that long messages wrap. The route is there for screen readers. */
function diagram(role: Report["role"], transcript: readonly TranscriptLine[], rule: string): Markup {
  const messages = transcript.map(
    ({ kind, text }) =>
      markup`<li class="message ${kind}"><span class="route">${describeRoute(kind, role)}: </span>${text}</li>\n`,
  );
  return markup`<figure class="diagram" aria-label="Sequence diagram">
<div class="lanes"><b>adapter</b><b>your ${role}</b><b>suite</b></div>
<ol class="messages">
${messages}<li class="message fail">${rule} is broken</li>
</ol>
</figure>`;
}

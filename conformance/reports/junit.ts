import { type Markup, markup } from "./markup.js";
import type { CheckResult, Report } from "./report.js";
import { describeFailure, problems } from "./terminal.js";

interface Case {
  readonly outcome: "passed" | "failure" | "error" | "skipped";
  readonly seconds: number;
  readonly element: Markup;
}

/** A suite for each network. What fails the run without failing a check is an error in a suite of its own. */
export function formatJunit(report: Report): string {
  const { role, networks, checks } = report;
  const suites = networks.map(({ name }) => ({
    name: `${role}.${name}`,
    cases: checks.filter(({ network }) => network === name).map((check) => checkCase(report, check)),
  }));
  const errors = problems(report).map((problem, index): Case => {
    const body = markup`<error message="${problem}"/>`;
    const element = markup`<testcase classname="${role}.run" name="problem ${index + 1}">${body}</testcase>`;
    return { outcome: "error", seconds: 0, element };
  });
  const all = [...suites, { name: `${role}.run`, cases: errors }].filter(({ cases }) => cases.length > 0);
  const elements = all.map(
    ({ name, cases }) => markup`  <testsuite name="${name}" ${totals(cases)}>
${cases.map(({ element }) => markup`    ${element}\n`)}  </testsuite>
`,
  );
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="towline conformance ${role}" ${totals(all.flatMap(({ cases }) => cases))}>
${elements}</testsuites>
`.source;
}

function totals(cases: readonly Case[]): Markup {
  const count = (wanted: Case["outcome"]) => cases.filter(({ outcome }) => outcome === wanted).length;
  const time = cases.reduce((sum, { seconds }) => sum + seconds, 0).toFixed(3);
  const bad = markup`failures="${count("failure")}" errors="${count("error")}"`;
  return markup`tests="${cases.length}" ${bad} skipped="${count("skipped")}" time="${time}"`;
}

function outcomeOf({ status, known }: CheckResult): Case["outcome"] {
  switch (status) {
    case "pass":
    case "warning":
      return "passed";
    case "fail":
      return known ? "skipped" : "failure";
    case "harness error":
      return "error";
    default:
      return "skipped";
  }
}

function checkCase({ role }: Report, check: CheckResult): Case {
  const { id, network, status, reason, failure, known } = check;
  const outcome = outcomeOf(check);
  const seconds = check.durationMs / 1000;
  const why = failure ? `${failure.rule}: expected ${failure.expected}; seen ${failure.seen}` : reason;
  const message = [known ? "known failure" : status, why].filter(Boolean).join(": ");
  const details = describeFailure(check, role).map((line) => markup`${line}\n`);
  const body =
    outcome === "passed"
      ? failure && markup`<system-out>${details}</system-out>`
      : markup`<${outcome} message="${message}">${details}</${outcome}>`;
  const names = markup`classname="${role}.${network}" name="${id}"`;
  return { outcome, seconds, element: markup`<testcase ${names} time="${seconds}">${body}</testcase>` };
}

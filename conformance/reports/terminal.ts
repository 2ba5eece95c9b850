import type { Role } from "../peer/wire.js";
import type { TranscriptLine } from "../transcript.js";
import { type CheckResult, type Report, STATUSES } from "./report.js";
import { asText, columns, describeSchedule, plural } from "./text.js";

/** The other reports have the whole transcript. */
const TRANSCRIPT_LINES = 24;

/** One line about a check that has just ended. */
export function formatProgress({ network, id, status, sessions, faults, durationMs }: CheckResult): string {
  const work = [plural(sessions, "session"), plural(faults, "fault"), `${(durationMs / 1000).toFixed(1)} s`];
  return `${network}: ${id}: ${status}${sessions > 0 ? ` (${work.join(", ")})` : ""}\n`;
}

/** The whole report. Every line passes through `asText`, so nothing that the subject sent can act on the terminal. */
export function formatReport(report: Report): string {
  const { role, subject, seed, checks, networks } = report;
  const sections = [
    subject
      ? [
          `Towline conformance of the ${role} ${subject.name}, seed ${seed}`,
          `Carriers: ${subject.carriers.join(", ")}. Exchanges: ${subject.exchanges.join(", ") || "none"}.`,
        ]
      : [],
    matrix(report),
    networks.map(({ name, engine }) => {
      const used = new Set(checks.flatMap((one) => (one.network === name ? one.carriers : [])));
      return `${name}: ${engine ?? "not started"}${used.size > 0 ? `; carried by ${[...used].sort().join(", ")}` : ""}`;
    }),
    reasons(checks),
    ...checks.map((check) => describeFailure(check, role, TRANSCRIPT_LINES)),
    problems(report),
    [describeVerdict(report)],
  ];
  const text = sections.filter((lines) => lines.length > 0).map((lines) => lines.map(asText).join("\n"));
  return `${text.join("\n\n")}\n`;
}

export function describeVerdict({ verdict, checks }: Report): string {
  const labels = checks.map(({ status, known }) => (known && status === "fail" ? "known to fail" : status));
  const counts = [...STATUSES, "known to fail"]
    .map((label) => [labels.filter((one) => one === label).length, label] as const)
    .filter(([count]) => count > 0)
    .map(([count, label]) => `${count} ${label}`);
  return `${verdict.toUpperCase()}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}`;
}

/** What fails the run, apart from its checks. */
export function problems({ error, stale = [] }: Report): string[] {
  return [
    ...stale.map(
      ({ line, check, network }) =>
        `Line ${line} of the baseline is stale: ${check} passes${network ? ` on ${network}` : ""}. Remove it.`,
    ),
    ...(error ? [error] : []),
  ];
}

function matrix({ checks, networks }: Report): string[] {
  const names = networks.map(({ name }) => name);
  const cell = (id: string, name: string) =>
    checks.find((one) => one.id === id && one.network === name)?.status;
  const rows = [
    ["", ...names],
    ...[...new Set(checks.map(({ id }) => id))].map((id) => [
      id,
      ...names.map((name) => cell(id, name) ?? "-"),
    ]),
  ];
  return checks.length > 0 ? columns(rows) : [];
}

/** Each reason once, with the checks that it holds for. */
function reasons(checks: readonly CheckResult[]): string[] {
  const groups = new Map<string, Set<string>>();
  for (const { status, reason, id } of checks) {
    if (reason) {
      const key = `${status}: ${reason}`;
      groups.set(key, (groups.get(key) ?? new Set<string>()).add(id));
    }
  }
  return [...groups].map(([reason, ids]) => `${reason} (${[...ids].join(", ")})`);
}

/** A check's failure or warning, if it has one, with the last `limit` lines of its transcript. */
export function describeFailure(check: CheckResult, role: Role, limit = Number.POSITIVE_INFINITY): string[] {
  const { status, id, network, known, failure } = check;
  if (!failure) {
    return [];
  }
  const { rule, text, expected, seen, replay, transcript = [] } = failure;
  const schedule = failure.schedule && describeSchedule(failure.schedule);
  const shown = transcript.slice(-limit).map(({ kind, text }) => [`    ${describeRoute(kind, role)}`, text]);
  const events = plural(transcript.length, "event");
  const extent = shown.length < transcript.length ? `the last ${shown.length} of ${events}` : events;
  return [
    `${known ? "KNOWN " : ""}${status.toUpperCase()} ${id} on ${network}`,
    `  Rule      ${rule}: ${text}`,
    `  Expected  ${expected}`,
    `  Seen      ${seen}`,
    ...(schedule ? [`  Schedule  ${schedule.terms}`] : []),
    ...(schedule?.steps.map((step, index) => `    ${index + 1}. ${step}`) ?? []),
    ...(shown.length > 0 ? [`  Wire      ${extent}`, ...columns(shown)] : []),
    ...(replay ? [`  Replay    ${replay}`] : []),
  ];
}

export function describeRoute(kind: TranscriptLine["kind"], role: Role): string {
  const routes = {
    sent: `suite -> ${role}`,
    received: `${role} -> suite`,
    command: "command",
    report: "report",
    fault: "network",
  };
  return routes[kind];
}

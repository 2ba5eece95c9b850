import type { Schedule } from "../schedules/schedule.js";
import { type CheckResult, type Failure, type Report, STATUSES } from "./report.js";

/** Controls, line separators, and the invisible marks that reorder or hide text. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Keeps a line on one line, and writes out whatever a terminal would obey or not show. */
function asText(line: string): string {
  return line.replace(UNSEEN, (character) =>
    character === "\n" ? "\\n" : `\\u${character.codePointAt(0)?.toString(16).padStart(4, "0")}`,
  );
}

function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** One line about a check that has just ended. */
export function formatProgress({ network, id, status, sessions, faults, durationMs }: CheckResult): string {
  const work = [plural(sessions, "session"), plural(faults, "fault"), `${(durationMs / 1000).toFixed(1)} s`];
  return `${network}: ${id}: ${status}${sessions > 0 ? ` (${work.join(", ")})` : ""}\n`;
}

/** The whole report. Every line passes through `asText`, so nothing that the subject sent can act on the terminal. */
export function formatReport(report: Report): string {
  const { role, subject, seed, checks, networks } = report;
  const counts = STATUSES.map(
    (status) => [checks.filter((one) => one.status === status).length, status] as const,
  )
    .filter(([count]) => count > 0)
    .map(([count, status]) => `${count} ${status}`);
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
    ...checks.map((check) => (check.failure ? failure(check, check.failure) : [])),
    report.error ? [report.error] : [],
    [`${report.verdict.toUpperCase()}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}`],
  ];
  const text = sections.filter((lines) => lines.length > 0).map((lines) => lines.map(asText).join("\n"));
  return `${text.join("\n\n")}\n`;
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
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0)) + 2;
  const lines = rows.map((row) => row.map((text, column) => text.padEnd(width(column))).join(""));
  return checks.length > 0 ? lines.map((line) => line.trimEnd()) : [];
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

function failure(
  { status, id, network }: CheckResult,
  { rule, text, expected, seen, schedule, replay }: Failure,
) {
  return [
    `${status.toUpperCase()} ${id} on ${network}`,
    `  Rule      ${rule}: ${text}`,
    `  Expected  ${expected}`,
    `  Seen      ${seen}`,
    ...(schedule ? steps(schedule) : []),
    ...(replay ? [`  Replay    ${replay}`] : []),
  ];
}

function steps({ steps: all, ...terms }: Schedule): string[] {
  const fields = (record: object) =>
    Object.entries(record)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key}=${Array.isArray(value) ? JSON.stringify(value) : value}`);
  return [
    `  Schedule  ${[plural(all.length, "step"), ...fields(terms)].join(", ")}`,
    ...all.map(
      ({ do: verb, document, ...rest }, index) =>
        `    ${index + 1}. ${[verb, ...fields({ document, ...rest })].join(" ")}`,
    ),
  ];
}

import type { CarrierName, RecordedRequest } from "../networks/network.js";
import type { Role } from "../peer/wire.js";
import type { Schedule } from "../schedules/schedule.js";
import { redact } from "../secrets.js";
import type { TranscriptLine } from "../transcript.js";
import type { BaselineEntry } from "./baseline.js";

export const STATUSES = [
  "pass",
  "fail",
  "warning",
  "not applicable",
  "not exercised",
  "harness error",
] as const;

export type Status = (typeof STATUSES)[number];

/** What one check found on one network. */
export interface CheckResult {
  readonly id: string;
  readonly summary: string;
  readonly requirements: readonly string[];
  readonly network: string;
  readonly status: Status;
  /** Why it was not applicable, was not exercised, or could not be carried out. */
  readonly reason?: string;
  /** Present with `fail` and `warning`. */
  readonly failure?: Failure;
  /** Whether the baseline lists the failure. */
  readonly known?: boolean;
  /** What it made happen. */
  readonly sessions: number;
  readonly faults: number;
  readonly judged: Readonly<Record<string, number>>;
  readonly carriers: readonly CarrierName[];
  readonly durationMs: number;
}

export interface Failure {
  readonly rule: string;
  /** The rule as the specification words it. */
  readonly text: string;
  readonly expected: string;
  readonly seen: string;
  /** Shrunk. A fixed check has none. */
  readonly schedule?: Schedule;
  /** The session's last events, decoded. A check that makes single calls has none. */
  readonly transcript?: readonly TranscriptLine[];
  /** A command line that shows the failure again. */
  readonly replay?: string;
}

/** Requests of one sort, as a network itself recorded them. */
export interface Traffic extends Pick<RecordedRequest, "httpVersion" | "status" | "responseType"> {
  /** The last part of the path, such as `Poll`. */
  readonly call: string;
  readonly requests: number;
  readonly responseBytes: number;
}

export interface NetworkResult {
  readonly name: string;
  /** What ran it. Absent if it could not be started. */
  readonly engine?: string;
  /** How often the network's own occasional fault struck. */
  readonly faults: number;
  readonly traffic: readonly Traffic[];
}

/** What was tested, as it declared itself. */
export interface Subject {
  readonly name: string;
  readonly carriers: readonly CarrierName[];
  readonly exchanges: readonly string[];
}

/** The result of a run. `--json` writes it as it is. */
export interface Report {
  readonly verdict: "pass" | "fail";
  readonly role: Role;
  readonly seed: number;
  readonly subject?: Subject;
  /** What ended the run early, or why a run with no failed check has failed. */
  readonly error?: string;
  /** The baseline's entries that no longer fail. They fail the run. */
  readonly stale?: readonly BaselineEntry[];
  readonly networks: readonly NetworkResult[];
  readonly checks: readonly CheckResult[];
}

export function conclude(run: Omit<Report, "verdict">): Report {
  const has = (...statuses: Status[]) => run.checks.some(({ status }) => statuses.includes(status));
  const idle = !has("pass", "fail", "warning", "harness error");
  const error = run.error ?? (idle ? "No check was exercised." : undefined);
  const failed = run.checks.some(({ status, known }) => status === "fail" && !known);
  const bad = failed || has("harness error") || error || run.stale?.length;
  return { verdict: bad ? "fail" : "pass", ...run, error: error && redact(error) };
}

/** How a rule fared among the results of one network. A check that failed under another rule says nothing of it. */
export function statusOfRule(rule: string, results: readonly CheckResult[]): Status | undefined {
  const statuses = results
    .filter(({ requirements }) => requirements.includes(rule))
    .map(({ status, failure }) => (failure && failure.rule !== rule ? "not exercised" : status));
  const precedence = ["fail", "warning", "harness error", "pass", "not exercised", "not applicable"] as const;
  return precedence.find((status) => statuses.includes(status));
}

export function summariseTraffic(record: readonly RecordedRequest[]): Traffic[] {
  const sorts = new Map<string, Traffic>();
  for (const { path, httpVersion, status, responseType, responseBytes } of record) {
    const call = redact(path.slice(path.lastIndexOf("/") + 1));
    const sort = { call, httpVersion, status, responseType: responseType && redact(responseType) };
    const key = JSON.stringify(sort);
    const before = sorts.get(key) ?? { requests: 0, responseBytes: 0 };
    sorts.set(key, {
      ...sort,
      requests: before.requests + 1,
      responseBytes: before.responseBytes + responseBytes,
    });
  }
  return [...sorts.values()];
}

import type { CarrierName, RecordedRequest } from "../networks/network.js";
import type { Role } from "../peer/wire.js";
import type { Schedule } from "../schedules/schedule.js";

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
  readonly networks: readonly NetworkResult[];
  readonly checks: readonly CheckResult[];
}

export function conclude(run: Omit<Report, "verdict">): Report {
  const has = (...statuses: Status[]) => run.checks.some(({ status }) => statuses.includes(status));
  const broken = has("fail", "harness error");
  const error = run.error ?? (broken || has("pass", "warning") ? undefined : "No check was exercised.");
  return { verdict: broken || error ? "fail" : "pass", ...run, error };
}

export function summariseTraffic(record: readonly RecordedRequest[]): Traffic[] {
  const sorts = new Map<string, Traffic>();
  for (const { path, httpVersion, status, responseType, responseBytes } of record) {
    const sort = { call: path.slice(path.lastIndexOf("/") + 1), httpVersion, status, responseType };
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

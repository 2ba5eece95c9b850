import type { CarrierName } from "../carriers/carrier.js";
import type { TowlineError } from "../session/errors.js";
import { type Code, REMEDIES } from "./remedies.js";

/** One thing that was looked at, or found. */
export interface Check {
  /** What was looked at, such as `tls` or `sse`. */
  readonly id: string;
  /** `warn`: Towline gets around it. `fail`: nothing gets through until it is put right. */
  readonly status: "pass" | "warn" | "fail" | "skip";
  /** A stable name for the cause. A check that passed has one if it found something worth knowing. */
  readonly code?: Code;
  readonly message: string;
  /** What to do, or to ask for. Present for `warn` and `fail`. */
  readonly remedy?: string;
  /** The figures and names in `message`, for programs. */
  readonly data?: Readonly<Record<string, unknown>>;
}

export interface Diagnosis {
  /** Whether a client can work here. */
  readonly ok: boolean;
  /** The best carrier that works. */
  readonly carrier: CarrierName | null;
  readonly checks: readonly Check[];
}

export function pass(id: string, message: string, more: Pick<Check, "code" | "data"> = {}): Check {
  return { id, status: "pass", message, ...more };
}

export function warn(id: string, code: Code, message: string, data?: Check["data"]): Check {
  return { id, status: "warn", code, message, remedy: REMEDIES[code], ...(data && { data }) };
}

export function fail(id: string, { code, message }: Pick<TowlineError, "code" | "message">): Check {
  return { id, status: "fail", code, message, remedy: REMEDIES[code] };
}

export function skip(id: string, message: string): Check {
  return { id, status: "skip", message };
}

export function ms(value: number): string {
  return `${value < 10 ? value.toFixed(1) : Math.round(value)} ms`;
}

import type { CarrierName } from "../networks/network.js";
import type { Schedule } from "../schedules/schedule.js";
import type { Violation } from "../watch.js";

/** One thing that the suite finds out about a subject. `S` is the stage of the subject's role. */
export interface Check<S> {
  readonly id: string;
  readonly summary: string;
  /** The rules that it is made to test. The peer watches the wire all along, so a failure may name another. */
  readonly rules: readonly string[];
  /** Whether it runs on every network. Otherwise it needs its very bytes to arrive, and runs on `direct`. */
  readonly everywhere?: boolean;
  /** Whether it plays generated schedules, and so can replay a saved one. */
  readonly generated?: boolean;
  /** Whether it runs instead on the networks where no connection is possible. */
  readonly impassable?: boolean;
  /** The networks that it runs on instead, ahead of the rest. If it gives a warning, the rest are not applicable there. */
  readonly gates?: readonly string[];
  /** It is not applicable without these. */
  readonly needs?: {
    readonly exchanges?: readonly string[];
    /** Any one of them. */
    readonly carriers?: readonly CarrierName[];
    /** A server that runs scripts. */
    readonly adapter?: boolean;
  };
  /** Resolves to nothing if the check held. A fixed check may throw its `Violation` instead. */
  run(stage: S, context: CheckContext<S>): Promise<Finding | undefined>;
}

export interface CheckContext<S> {
  readonly seed: number;
  /** Multiplies the number of generated schedules. */
  readonly effort: number;
  /** A saved schedule to play in place of generated ones. */
  readonly replay?: Schedule;
  /** The time, on the clock of `performance.now()`, after which no schedule is started. */
  readonly deadline: number;
  /** The same subject with no network in between. */
  readonly direct: S;
}

export const BUDGET_SPENT = "the time budget ran out";

export type Finding =
  { readonly violation: Violation; readonly schedule?: Schedule } | { readonly notExercised: string };

/** A check that always does the same, and throws what it finds. */
export function fixed<S>(about: Omit<Check<S>, "run">, run: (stage: S) => Promise<unknown>): Check<S> {
  return { ...about, run: (stage) => run(stage).then(() => undefined) };
}

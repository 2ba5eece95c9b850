import fc from "fast-check";
import { Violation } from "../watch.js";
import type { Schedule } from "./schedule.js";

export interface SearchOptions {
  readonly schedules: fc.Arbitrary<Schedule>;
  /** Played before the generated ones, and shrunk like them. */
  readonly examples: readonly Schedule[];
  readonly count: number;
  readonly shrinks: boolean;
  readonly seed: number;
  readonly patienceMs: number;
  /** After this time, no schedule is played. */
  readonly deadline?: number;
  /** Plays a schedule on a fresh session, and rejects with what it finds. */
  play(schedule: Schedule, patienceMs: number): Promise<void>;
}

export interface Counterexample {
  readonly schedule: Schedule;
  readonly violation: Violation;
}

const SHRINK_BUDGET_MS = 30_000;
/** Shrinking a hang at full patience would get nowhere. A shrunk schedule is confirmed at full patience. */
const SHRINK_PATIENCE_MS = 1500;

/** Looks for a schedule on which the subject breaks a rule, and shrinks it within a time budget. */
export async function search(options: SearchOptions): Promise<Counterexample | undefined> {
  const { schedules, examples, count, seed, patienceMs } = options;
  const found: Counterexample[] = [];
  const tried = new Set<string>();
  let deadline = options.deadline ?? Number.POSITIVE_INFINITY;
  let broken: { error: unknown } | undefined;

  const holds = async (schedule: Schedule): Promise<boolean> => {
    const [first] = found;
    const key = JSON.stringify(schedule);
    // fast-check's own time limit would abandon a session in mid-play, so let the rest pass unplayed.
    if (broken || performance.now() > deadline || (first && tried.has(key))) {
      return true;
    }
    tried.add(key);
    try {
      const patience = first ? Math.min(patienceMs, SHRINK_PATIENCE_MS) : patienceMs;
      const violation = await violationOf(options, schedule, patience);
      if (!violation || (first && violation.rule !== first.violation.rule)) {
        return true;
      }
      deadline = Math.min(deadline, performance.now() + SHRINK_BUDGET_MS);
      found.push({ schedule, violation });
      return false;
    } catch (error) {
      broken = { error };
      return true;
    }
  };
  const details = await fc.check(fc.asyncProperty(schedules, holds), {
    seed,
    endOnFailure: !options.shrinks,
    numRuns: examples.length + count,
    examples: examples.map((schedule): [Schedule] => [schedule]),
  });

  const [first] = found;
  if (!first) {
    if (broken || details.failed) {
      throw broken?.error ?? details.errorInstance;
    }
    return undefined;
  }
  // A race may make a shrunk schedule fail only by luck. Report the smallest that fails again.
  for (const { schedule } of broken ? [] : found.slice(1).reverse()) {
    const violation = await violationOf(options, schedule, patienceMs);
    if (violation) {
      return { schedule, violation };
    }
  }
  return first;
}

async function violationOf(options: SearchOptions, schedule: Schedule, patienceMs: number) {
  try {
    await options.play(schedule, patienceMs);
    return undefined;
  } catch (error) {
    if (error instanceof Violation) {
      return error;
    }
    throw error;
  }
}

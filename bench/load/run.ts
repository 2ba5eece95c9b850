import type { Fleet } from "./fleet.js";
import type { Memory } from "./memory.js";
import type { Tally } from "./user.js";

export interface RunOptions {
  readonly seed: number;
  /** How much to do: each run says what this counts. */
  readonly size: number;
}

/** One load run. It records what goes wrong in `tally`, and resolves to its figures. */
export type Run = (fleet: Fleet, tally: Tally, options: RunOptions) => Promise<Record<string, unknown>>;

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export function expectNoFailures(tally: Tally): void {
  tally.check(Object.keys(tally.failures).length === 0, "some exchanges failed");
}

export const HEAP_MIB = 256;
/** How long an abuse is left to do its harm before memory is read. */
export const SETTLE_MS = 1000;

/** Checks one abuse's outcome. Buffers lie outside the heap, so surviving its cap is not enough. */
export function judge(
  tally: Tally,
  name: string,
  expected: string,
  refusal: string | undefined,
  memory: Memory,
): object {
  const coded = refusal === "resource_exhausted" || (refusal === undefined && expected === "held");
  tally.check(coded, `"${name}" met with ${refusal ?? "no refusal"}`);
  tally.check(memory.liveMib < HEAP_MIB, `"${name}" made the other end hold ${memory.liveMib} MiB`);
  return { outcome: refusal ?? "held", ...memory };
}

import type { TowlineError } from "../session/errors.js";

/** How gateways say that requests come too fast. 503 is nginx's default. */
const TOO_FAST: readonly (number | undefined)[] = [429, 503];
const FIRST_GAP_MS = 40;
const LEAST_GAP_MS = 5;
/** Short enough that a gateway which only fails now and then never builds up a gap. */
const HALF_LIFE_MS = 1500;

/** Spaces uploads out after a gateway has refused one for its rate, so that fewer and larger ones get through. */
export class Throttle {
  /** When the next upload may leave. */
  readyAt = -Infinity;
  readonly #maxGapMs: number;
  #gapMs = 0;
  #refusedAt = 0;

  constructor(maxGapMs: number) {
    this.#maxGapMs = maxGapMs;
  }

  /** The time to leave between uploads, which is 0 on most paths. */
  gapMs(now: number): number {
    if (this.#gapMs === 0) return 0;
    const gapMs = this.#gapMs / 2 ** ((now - this.#refusedAt) / HALF_LIFE_MS);
    return gapMs < LEAST_GAP_MS ? 0 : gapMs;
  }

  failed({ httpStatus }: TowlineError, now: number): void {
    if (!TOO_FAST.includes(httpStatus)) return;
    this.#gapMs = Math.min(Math.max(2 * this.gapMs(now), FIRST_GAP_MS), this.#maxGapMs);
    this.#refusedAt = now;
  }
}

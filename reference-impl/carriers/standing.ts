import type { TowlineError } from "../session/errors.js";
import type { Timers } from "../session/terms.js";
import type { Carrier } from "./carrier.js";

/** Keeps a path that accepts and cuts at once from becoming a busy loop. */
const MIN_GAP_MS = 10;
const FIRST_RETRY_MS = 50;
const MAX_UPGRADE_WAIT_MS = 5 * 60_000;
/** How many proven attachments in a row may break without progress before the carrier is distrusted. */
const FRUITLESS_LIMIT = 3;
/** Puts a distrusted carrier behind every trusted one. */
const DISTRUST_RANK = 100;

/** How an attachment failed: how far it had got, and whether it fell silent instead of reporting an error. */
export interface Failure {
  readonly error: TowlineError;
  readonly answered: boolean;
  readonly proven: boolean;
  readonly silent: boolean;
  /** How many frames the session has got through so far, on any carrier. */
  readonly frames: number;
}

/** One carrier's record in a session, and what follows from it: its rank, and when to try it again (CAR-16). */
export class Standing {
  readonly carrier: Carrier;
  /** Why its latest attachment failed, until one is proven. */
  error: TowlineError | undefined;
  /** Whether its latest attachment was proven and then broke, as connections do, so the next needs no probe. */
  reliable = false;
  readonly #preference: number;
  readonly #timers: Timers;
  /** Failures since the session last made progress on it. */
  #failures = 0;
  /** The same, less those that were cuts on a path where another carrier has since made progress. */
  #setbacks = 0;
  #frames = 0;
  #silences = 0;
  #startedAt = -Infinity;
  #failedAt = -Infinity;
  #answered = false;
  #jitter = 1;
  #distrustedUntil = -Infinity;
  #distrusts = 0;

  constructor(carrier: Carrier, preference: number, timers: Timers) {
    this.carrier = carrier;
    this.#preference = preference;
    this.#timers = timers;
  }

  /** Lower is better. */
  rank(now: number): number {
    return this.#preference + (now < this.#distrustedUntil ? DISTRUST_RANK : 0);
  }

  /** When its rank next improves by itself. */
  rankChangesAt(now: number): number {
    return now < this.#distrustedUntil ? this.#distrustedUntil : Infinity;
  }

  /** By how much to stretch time-outs, in case the silences were only a slow path. */
  get patience(): number {
    return Math.min(2 ** Math.max(this.#silences - 1, 0), 4);
  }

  /** When to try it again: soon if nothing works, and at leisure if it would only be a move up. */
  retryAt(upgrade: boolean): number {
    const { pingTimeoutMs } = this.#timers;
    const failures = upgrade ? this.#failures : Math.min(this.#failures, this.#setbacks);
    const doubled = 2 ** Math.max(failures - 1, 0);
    let waitMs = 0;
    if (upgrade && this.error) waitMs = Math.min(2 * pingTimeoutMs * doubled, MAX_UPGRADE_WAIT_MS);
    else if (failures > (this.#answered ? 1 : 0)) waitMs = Math.min(FIRST_RETRY_MS * doubled, pingTimeoutMs);
    const askedMs = Math.min(this.error?.retryAfterMs ?? 0, this.#timers.resumeWindowMs / 4);
    return Math.max(this.#failedAt + Math.max(waitMs * this.#jitter, askedMs), this.#startedAt + MIN_GAP_MS);
  }

  started(now: number): void {
    this.#startedAt = now;
  }

  proven(): void {
    this.error = undefined;
  }

  progressed(): void {
    this.#failures = 0;
    this.#silences = 0;
  }

  failed({ error, answered, proven, silent, frames }: Failure, now: number): void {
    this.error = error;
    this.#failures++;
    this.#setbacks = answered && frames > this.#frames ? 1 : this.#setbacks + 1;
    this.#frames = frames;
    this.#failedAt = now;
    this.#answered = answered;
    this.#jitter = 0.75 + Math.random() / 2;
    if (silent) this.#silences++;
    // A probe cannot find what goes wrong only after the probe, so such a carrier is passed over for a while.
    const distrusted = proven && (silent || this.#failures >= FRUITLESS_LIMIT);
    this.reliable = proven && !distrusted;
    if (!distrusted) return;
    if (now - this.#startedAt > MAX_UPGRADE_WAIT_MS) this.#distrusts = 0;
    const periodMs = 4 * this.#timers.pingTimeoutMs * 4 ** this.#distrusts++;
    this.#distrustedUntil = now + Math.min(periodMs, 2 * MAX_UPGRADE_WAIT_MS);
  }
}

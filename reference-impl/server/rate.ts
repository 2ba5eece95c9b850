const BURST_MS = 10_000;

/** Allows a steady rate, and a burst of ten seconds' worth. */
export class Rate {
  /** When all that has been spent will have been earned back. */
  #paidAt = 0;

  /** Spends `count`, unless that would pass the rate. */
  allows(count: number, perSecond: number, now: number): boolean {
    const paidAt = Math.max(this.#paidAt, now) + (count * 1000) / perSecond;
    if (paidAt > now + BURST_MS) return false;
    this.#paidAt = paidAt;
    return true;
  }

  /** Whether a new one would behave the same. */
  isRested(now: number): boolean {
    return this.#paidAt <= now;
  }
}

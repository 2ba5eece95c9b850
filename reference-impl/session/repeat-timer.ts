const MAX_FACTOR = 4;

/** Says when to repeat something that has had no answer. The wait doubles up to a cap (SES-12). */
export class RepeatTimer {
  /** `Infinity` while stopped. */
  deadline = Infinity;
  #factor = 1;

  /** Starts the timer unless it is running. */
  start(now: number, waitMs: number): void {
    if (this.deadline === Infinity) this.deadline = now + waitMs * this.#factor;
  }

  /** The answer came: stops, and forgets the back-off. */
  reset(): void {
    this.deadline = Infinity;
    this.#factor = 1;
  }

  /** Whether it is time to repeat. If so, the timer stops, and its next wait is longer. */
  expire(now: number): boolean {
    if (now < this.deadline) return false;
    this.deadline = Infinity;
    this.#factor = Math.min(this.#factor * 2, MAX_FACTOR);
    return true;
  }
}

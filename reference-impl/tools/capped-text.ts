import { MAX_ANSWER } from "./limits.js";

const HALF = MAX_ANSWER / 2;

/** Keeps the start and the end of a text of any length: builds put their first error in one and their verdict in the other. */
export class CappedText {
  #head = "";
  #tail = "";
  #length = 0;

  get length(): number {
    return this.#length;
  }

  add(text: string): this {
    const room = HALF - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    if (this.#tail.length > MAX_ANSWER) this.#tail = this.#tail.slice(-HALF);
    this.#length += text.length;
    return this;
  }

  toString(): string {
    if (this.#length <= MAX_ANSWER) return this.#head + this.#tail;
    const note = `[output truncated: ${this.#length - MAX_ANSWER} characters left out]`;
    return `${this.#head}\n${note}\n${this.#tail.slice(-HALF)}`.toWellFormed();
  }
}

import { FRAGMENT_BYTES, type FrameBody, OVERHEAD_BYTES } from "./batch.js";
import { Fifo } from "./fifo.js";

/** The sending half of a channel: messages that have no sequence number yet, and the credit to send them. */
export class Outflow {
  /** The weight of what is queued. */
  queuedBytes = 0;
  /** The `finish` or `end` that follows the queued messages. */
  last: FrameBody | undefined;
  readonly #messages = new Fifo<Uint8Array>();
  /** How much of the first message has left in fragments. */
  #offset = 0;
  #sentBytes = 0;
  #limitBytes: number;

  constructor(initialCreditBytes: number) {
    this.#limitBytes = initialCreditBytes;
  }

  /** Whether a message is waiting for credit (CRD-1). */
  get blocked(): boolean {
    return this.#messages.length > 0 && this.#offset === 0 && this.#sentBytes >= this.#limitBytes;
  }

  /** Whether `take` has a frame to give. */
  get ready(): boolean {
    return this.#messages.length > 0 ? !this.blocked : this.last !== undefined;
  }

  /** The length of the message that the next frame would start, or 0 if it starts none. */
  get startingBytes(): number {
    return this.#offset === 0 ? (this.#messages.at(0)?.length ?? 0) : 0;
  }

  push(message: Uint8Array): void {
    this.#messages.push(message);
    this.queuedBytes += message.length + OVERHEAD_BYTES;
  }

  grant(limitBytes: number): void {
    this.#limitBytes = Math.max(this.#limitBytes, limitBytes);
  }

  /** The next frame's body, weighing at most `roomBytes`. Only for when `ready`. */
  take(roomBytes: number): FrameBody {
    const message = this.#messages.at(0);
    if (!message) {
      const last = this.last as FrameBody;
      this.last = undefined;
      return last;
    }
    const start = this.#offset;
    if (start === 0) this.#sentBytes += message.length + OVERHEAD_BYTES;
    const end = Math.min(message.length, start + Math.min(FRAGMENT_BYTES, roomBytes - OVERHEAD_BYTES));
    this.queuedBytes -= end - start;
    if (end < message.length) {
      this.#offset = end;
      return { case: "fragment", value: message.subarray(start, end) };
    }
    this.#messages.shift();
    this.#offset = 0;
    this.queuedBytes -= OVERHEAD_BYTES;
    return { case: "message", value: start === 0 ? message : message.subarray(start) };
  }

  /** Forgets everything that is queued, even the rest of a message (CAN-3, CHN-7). */
  drop(): void {
    this.#messages.clear();
    this.#offset = 0;
    this.queuedBytes = 0;
    this.last = undefined;
  }
}

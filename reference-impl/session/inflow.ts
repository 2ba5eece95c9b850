import { OVERHEAD_BYTES } from "./batch.js";
import { TowlineError } from "./errors.js";
import { Fifo } from "./fifo.js";
import type { Limits } from "./terms.js";

/** How much more than itself a message may keep alive: if it is next to be read, and if it waits behind others. */
const NEXT_SLACK_BYTES = 64 * 1024;
const WAITING_SLACK_BYTES = 256;

/** The receiving half of a channel: joins fragments, holds messages until they are read, and grants credit. */
export class Inflow {
  /** The weight of the unfinished message and of the unread ones. */
  heldBytes = 0;
  /** The highest limit that the peer has been given. */
  limitBytes: number;
  readonly #limits: Limits;
  readonly #messages = new Fifo<Uint8Array>();
  /** The unfinished message. Fragments are copied in, so a flood of tiny ones costs only its own length. */
  #partial: Uint8Array | undefined;
  #partialBytes = 0;
  #receivedBytes = 0;
  #consumedBytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
    this.limitBytes = limits.initialCreditBytes;
  }

  get inMessage(): boolean {
    return this.#partial !== undefined;
  }

  /** How many messages wait to be read. */
  get count(): number {
    return this.#messages.length;
  }

  /** Takes the bytes of a `fragment`, or of a `message` if `last`. */
  push(bytes: Uint8Array, last: boolean): void {
    if (!this.#partial && this.#receivedBytes >= this.limitBytes) {
      throw new TowlineError("protocol_error", "a message started without credit");
    }
    const length = this.#partialBytes + bytes.length;
    if (length > this.#limits.maxMessageBytes) {
      const limit = this.#limits.maxMessageBytes;
      throw new TowlineError("resource_exhausted", `a message is longer than max_message_bytes, ${limit}`);
    }
    this.heldBytes += bytes.length;
    const message = last && !this.#partial ? this.#own(bytes) : this.#append(bytes, length);
    if (!last) return;
    this.#partial = undefined;
    this.#partialBytes = 0;
    this.#messages.push(message);
    this.heldBytes += OVERHEAD_BYTES;
    this.#receivedBytes += length + OVERHEAD_BYTES;
  }

  read(): Uint8Array | undefined {
    const message = this.#messages.shift();
    if (message) {
      this.heldBytes -= message.length + OVERHEAD_BYTES;
      this.#consumedBytes += message.length + OVERHEAD_BYTES;
    }
    return message;
  }

  /** Raises the limit if half of the initial credit has been consumed (CRD-3), and says whether it did. */
  raiseLimit(): boolean {
    const limit = this.#consumedBytes + this.#limits.initialCreditBytes;
    if (limit - this.limitBytes < this.#limits.initialCreditBytes / 2) return false;
    this.limitBytes = limit;
    return true;
  }

  dropUnfinished(): void {
    this.heldBytes -= this.#partialBytes;
    this.#partial = undefined;
    this.#partialBytes = 0;
  }

  drop(): void {
    this.dropUnfinished();
    this.#messages.clear();
    this.heldBytes = 0;
  }

  /** A frame's bytes are a view, which keeps its whole batch alive for as long as it is unread. */
  #own(bytes: Uint8Array): Uint8Array {
    const slack = this.#messages.length === 0 ? NEXT_SLACK_BYTES : WAITING_SLACK_BYTES;
    return bytes.buffer.byteLength > 2 * bytes.length + slack ? new Uint8Array(bytes) : bytes;
  }

  #append(bytes: Uint8Array, length: number): Uint8Array {
    if (!this.#partial || length > this.#partial.length) {
      const grown = new Uint8Array(Math.min(length * 2, this.#limits.maxMessageBytes));
      if (this.#partial) grown.set(this.#partial.subarray(0, this.#partialBytes));
      this.#partial = grown;
    }
    this.#partial.set(bytes, this.#partialBytes);
    this.#partialBytes = length;
    return this.#partial.subarray(0, length);
  }
}

import type { Chunks } from "../../gen/towline/v1/text_pb.js";
import { afterTurn } from "../runtime/platform.js";
import type { Channel } from "../session/channel.js";
import { ChunkWriter } from "./chunks.js";
import type { Waiter } from "./waiter.js";

/** Streamed text: tokens as they come, or all of it at once. */
export type Tokens = AsyncIterable<string> | Iterable<string> | string;

/** The longest that a producer which never waits for anything may keep the event loop from turning. */
const MAX_RUN_MS = 4;

/** Sends a producer's tokens at the pace of their reader. */
export class TokenSender extends ChunkWriter {
  readonly #channel: Channel;
  readonly #waiter: Waiter;
  /** When the producer will have run for long enough, if it never waits. */
  #turnAt = performance.now() + MAX_RUN_MS;
  /** Whether it is known not to wait. Until its first pause it is taken not to, so that no first token is late. */
  #spins = true;
  #seenSpinning = false;

  /** `waiter` is woken by the channel's observer. */
  constructor(channel: Channel, waiter: Waiter, send: (chunks: Chunks) => void) {
    super(channel, send);
    this.#channel = channel;
    this.#waiter = waiter;
  }

  /** Whether the producer has to let the event loop turn, so that its tokens leave and a cancel is heard. */
  get #mustPause(): boolean {
    return !this.#channel.writable || (this.wroteAt >= this.#turnAt && (this.#spins || this.#overdue));
  }

  /** A producer that waits for its tokens never finds the earlier ones still here, well past their time. */
  get #overdue(): boolean {
    return this.wroteAt >= this.dueAt + MAX_RUN_MS;
  }

  async #pause(): Promise<void> {
    this.#seenSpinning ||= this.#overdue;
    this.#spins = this.#seenSpinning;
    await new Promise<void>(afterTurn);
    while (!this.#channel.writable && !this.#channel.closed) await this.#waiter.wait();
    this.#turnAt = performance.now() + MAX_RUN_MS;
  }

  /** Writes tokens until they run out or the channel closes (CAN-4, CMP-10). A string is written before this returns. */
  async pump(tokens: Tokens): Promise<void> {
    if (typeof tokens === "string") {
      if (this.#put(tokens)) await this.#pause();
    } else if (Symbol.asyncIterator in tokens) {
      for await (const token of tokens) {
        if (this.#put(token)) await this.#pause();
        if (this.#channel.closed) return;
      }
    } else {
      // `for await` would take these too, at the price of a promise for each.
      for (const token of tokens) {
        if (this.#put(token)) await this.#pause();
        if (this.#channel.closed) return;
      }
    }
  }

  /** Writes a token, and returns whether the producer has to pause. */
  #put(token: string): boolean {
    if (this.#channel.closed) return false;
    if (typeof token !== "string")
      throw new TypeError(`a token has to be a string, and this is ${typeof token}`);
    this.write(token);
    return this.#mustPause;
  }
}

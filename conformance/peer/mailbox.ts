import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { batchOf } from "./wire.js";

/** The batches that wait to leave on one attachment. */
export class Mailbox {
  closed = false;
  readonly #batches: Batch[] = [];
  #wake = () => {};

  /** Whether frames are still waiting, so that repeating them would only lengthen the queue. */
  get busy(): boolean {
    return this.#batches.some((batch) => batch.frames.length > 0);
  }

  /** Signals join a waiting batch. Frames never do, because their batching is part of the test. */
  put(batch: Batch): void {
    const last = this.#batches.at(-1);
    if (last && (last.frames.length === 0 || batch.frames.length === 0)) {
      this.#batches[this.#batches.length - 1] = merge(last, batch);
    } else {
      this.#batches.push(batch);
    }
    this.#wake();
  }

  /** The next batch, or nothing after `holdMs`, a close, or a newer call (POL-4). */
  async take(holdMs?: number): Promise<Batch | undefined> {
    this.#wake();
    if (this.#batches.length === 0 && !this.closed) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = holdMs === undefined ? undefined : setTimeout(resolve, holdMs);
      });
      clearTimeout(timer);
    }
    return this.#batches.shift();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Batch> {
    for (let batch = await this.take(); batch; batch = await this.take()) {
      yield batch;
    }
  }

  /** What is already waiting can still be taken. */
  close(): void {
    this.closed = true;
    this.#wake();
  }
}

function merge(a: Batch, b: Batch): Batch {
  const merged = batchOf({
    frames: [...a.frames, ...b.frames],
    credits: [...a.credits, ...b.credits],
    blocked: [...new Set([...a.blocked, ...b.blocked])],
    cancels: [...new Set([...a.cancels, ...b.cancels])],
    ack: Math.max(a.ack, b.ack),
    ping: Math.max(a.ping, b.ping),
    pong: Math.max(a.pong, b.pong),
    sent: Math.max(a.sent, b.sent),
    choice: Math.max(a.choice, b.choice),
    draining: a.draining || b.draining,
    close: a.close ?? b.close,
  });
  return { ...merged, $unknown: a.$unknown ?? b.$unknown };
}

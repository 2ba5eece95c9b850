import { FRAGMENT_BYTES, type FrameBody } from "./batch.js";
import type { Channel } from "./channel.js";
import { Fifo } from "./fifo.js";

/** A channel with a longer backlog than this is bulk, whatever its kind. */
const BULK_BYTES = 16 * 1024;
/** How many interactive frames may pass a waiting bulk channel. */
const INTERACTIVE_RUN = 16;

export interface Turn {
  readonly channel: Channel;
  readonly body: FrameBody;
}

/** Decides whose frame leaves next: opens in order, then interactive channels, then bulk ones (CHN-1, CHN-12). */
export class Scheduler {
  readonly #opens = new Fifo<Channel>();
  readonly #interactive = new Fifo<Channel>();
  readonly #bulk = new Fifo<Channel>();
  /** Interactive frames since a bulk channel last had a turn. */
  #run = 0;
  /** The long messages that are under way, whose lengths stay within `#budgetBytes` together (LIM-3). */
  readonly #long = new Map<Channel, number>();
  #longBytes = 0;
  readonly #budgetBytes: number;
  /** Channels whose next message does not fit the budget. */
  readonly #parked = new Fifo<Channel>();

  constructor(budgetBytes: number) {
    this.#budgetBytes = budgetBytes;
  }

  /** Whether a channel may be waiting for a turn. */
  get waiting(): boolean {
    return this.#opens.length + this.#interactive.length + this.#bulk.length > 0;
  }

  open(channel: Channel): void {
    channel.scheduled = true;
    this.#opens.push(channel);
  }

  /** Takes note of a change in the channel's outflow. */
  update(channel: Channel): void {
    if (channel.outflow.queuedBytes === 0) this.#release(channel);
    if (channel.scheduled || !channel.outflow.ready) return;
    channel.scheduled = true;
    (channel.outflow.queuedBytes > BULK_BYTES ? this.#bulk : this.#interactive).push(channel);
  }

  /** The next frame, of at most `roomBytes`. Without `bulkAllowed`, a bulk channel goes only to save it from starving. */
  next(roomBytes: number, bulkAllowed: boolean): Turn | undefined {
    for (let channel = this.#opens.shift(); channel; channel = this.#opens.shift()) {
      if (channel.closed) continue;
      channel.scheduled = false;
      channel.opened = true;
      this.update(channel);
      return {
        channel,
        body: { case: "open", value: { $typeName: "towline.v1.Opening", kind: channel.kind } },
      };
    }
    for (let channel = this.#pick(bulkAllowed); channel; channel = this.#pick(bulkAllowed)) {
      if (channel.outflow.ready && !this.#reserve(channel)) continue;
      channel.scheduled = false;
      if (!channel.outflow.ready) continue;
      const body = channel.outflow.take(roomBytes);
      if (body.case !== "fragment") this.#release(channel);
      this.update(channel);
      return { channel, body };
    }
    return undefined;
  }

  #pick(bulkAllowed: boolean): Channel | undefined {
    if (this.#bulk.length === 0) this.#run = 0;
    while (this.#run < INTERACTIVE_RUN && this.#interactive.length > 0) {
      const channel = this.#interactive.shift() as Channel;
      if (channel.outflow.queuedBytes <= BULK_BYTES) {
        this.#run++;
        return channel;
      }
      this.#bulk.push(channel);
    }
    if (!bulkAllowed && this.#run < INTERACTIVE_RUN) return undefined;
    this.#run = 0;
    return this.#bulk.shift();
  }

  /** Whether the channel may go on. If not, it is parked. */
  #reserve(channel: Channel): boolean {
    const bytes = channel.outflow.startingBytes;
    if (bytes <= FRAGMENT_BYTES) return true;
    if (this.#longBytes > 0 && this.#longBytes + bytes > this.#budgetBytes) {
      this.#parked.push(channel);
      return false;
    }
    this.#long.set(channel, bytes);
    this.#longBytes += bytes;
    return true;
  }

  #release(channel: Channel): void {
    if (this.#longBytes === 0) return;
    const bytes = this.#long.get(channel) ?? 0;
    this.#long.delete(channel);
    this.#longBytes -= bytes;
    // A parked channel that now has only its `end` to send must not wait either.
    if (bytes === 0 && !channel.closed) return;
    for (let parked = this.#parked.shift(); parked; parked = this.#parked.shift()) this.#bulk.push(parked);
  }
}

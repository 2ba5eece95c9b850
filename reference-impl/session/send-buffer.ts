import type { Frame } from "../../gen/towline/v1/batch_pb.js";
import { type FrameBody, weigh } from "./batch.js";
import { TowlineError } from "./errors.js";
import { Fifo } from "./fifo.js";
import { Path } from "./path.js";

const MAX_SEQUENCE = 2 ** 32 - 1;

interface Kept {
  readonly frame: Frame;
  readonly weight: number;
  /** When it left, or NaN once it has been repeated and its acknowledgement times nothing. */
  sentAt: number;
  /** The weight that had been acknowledged when it left. */
  readonly deliveredBefore: number;
}

/** Numbers frames and keeps them until they are acknowledged (SES-4, SES-11). */
export class SendBuffer {
  readonly path = new Path();
  /** The highest sequence number given. */
  sent = 0;
  /** The highest sequence number acknowledged. */
  acked = 0;
  /** The weight of all unacknowledged frames. */
  keptBytes = 0;
  /** The weight of those among them that have left since the last rewind. */
  flightBytes = 0;
  readonly #kept = new Fifo<Kept>();
  /** How many frames at the front of `#kept` are in flight. The rest wait to be repeated. */
  #flying = 0;
  #deliveredBytes = 0;

  /** The weight of the next frame to repeat, or 0 if there is none. */
  get repeatWeight(): number {
    return this.#kept.at(this.#flying)?.weight ?? 0;
  }

  /** Numbers a new frame. Only for when nothing waits to be repeated. */
  add(channel: number, body: FrameBody, now: number): Frame {
    if (this.sent === MAX_SEQUENCE) {
      throw new TowlineError("resource_exhausted", "the session has run out of sequence numbers");
    }
    const frame: Frame = { $typeName: "towline.v1.Frame", sequence: ++this.sent, channel, body };
    const weight = weigh(body);
    this.#kept.push({ frame, weight, sentAt: now, deliveredBefore: this.#deliveredBytes });
    this.#flying++;
    this.keptBytes += weight;
    this.flightBytes += weight;
    return frame;
  }

  /** Takes the next frame to repeat. Only for when `repeatWeight` is not 0. */
  repeat(): Frame {
    const kept = this.#kept.at(this.#flying++) as Kept;
    kept.sentAt = Number.NaN;
    this.flightBytes += kept.weight;
    return kept.frame;
  }

  /** Treats every unacknowledged frame as lost. */
  rewind(): void {
    this.#flying = 0;
    this.flightBytes = 0;
  }

  /** The same, and forgets what was known of the path. */
  restart(): void {
    this.path.restart(this.keptBytes > 0);
    this.rewind();
  }

  /** Returns whether `ack` was news. */
  acknowledge(ack: number, now: number): boolean {
    if (ack > this.sent) {
      throw new TowlineError("protocol_error", `ack ${ack} is above the last frame sent, ${this.sent}`);
    }
    let newest: Kept | undefined;
    for (; this.acked < ack; this.acked++) {
      newest = this.#kept.shift() as Kept;
      this.keptBytes -= newest.weight;
      this.#deliveredBytes += newest.weight;
      if (this.#flying > 0) {
        this.#flying--;
        this.flightBytes -= newest.weight;
      }
    }
    if (!newest) return false;
    this.path.progress();
    if (!Number.isNaN(newest.sentAt)) {
      this.path.sample(newest.sentAt, this.#deliveredBytes - newest.deliveredBefore, now);
    }
    return true;
  }
}

import { create } from "@bufbuild/protobuf";
import { type Frame, FrameSchema } from "../../gen/towline/v1/batch_pb.js";
import type { PeerChannel } from "./channel.js";
import { weigh } from "./wire.js";

interface Queued {
  readonly channel: PeerChannel;
  readonly body: Frame["body"];
  /** The weight of the message that the frame starts, if it starts one. */
  readonly weight: number | undefined;
}

/** The peer's frames, from when a channel makes them until the subject has acknowledged them. */
export class SendQueue {
  /** The highest sequence number given. */
  sent = 0;
  unacknowledged: Frame[] = [];
  #waiting: Queued[] = [];

  /** Whether any frame is still without a number. */
  get waiting(): boolean {
    return this.#waiting.length > 0;
  }

  /** The channels that have a message to send and no credit. */
  get blocked(): PeerChannel[] {
    const starting = this.#waiting.filter(({ weight }) => weight !== undefined).map(({ channel }) => channel);
    return [...new Set(starting)].filter((channel) => channel.sentWeight >= channel.sendLimit);
  }

  push(queued: Queued): void {
    this.#waiting.push(queued);
  }

  /** Drops a channel's frames that have no number yet. */
  drop(channel: PeerChannel): void {
    this.#waiting = this.#waiting.filter((queued) => queued.channel !== channel);
  }

  /** Says whether the `ack` was an advance. */
  acknowledge(ack: number): boolean {
    const before = this.unacknowledged.length;
    this.unacknowledged = this.unacknowledged.filter((frame) => frame.sequence > ack);
    return this.unacknowledged.length < before;
  }

  /** Numbers the frames that have credit and fit in the window, oldest first, and gives them. */
  number(windowBytes: number): Frame[] {
    const fresh: Frame[] = [];
    const held = new Set<PeerChannel>();
    let room = windowBytes - weigh(this.unacknowledged);
    this.#waiting = this.#waiting.filter(({ channel, body, weight }) => {
      if (held.has(channel) || (weight !== undefined && channel.sentWeight >= channel.sendLimit)) {
        held.add(channel);
        return true;
      }
      const frame = create(FrameSchema, { sequence: this.sent + 1, channel: channel.id, body });
      room -= weigh([frame]);
      if (room >= 0) {
        this.sent++;
        channel.sentWeight += weight ?? 0;
        fresh.push(frame);
      }
      return room < 0;
    });
    this.unacknowledged.push(...fresh);
    return fresh;
  }
}

import type { Batch, Frame } from "../../gen/towline/v1/batch_pb.js";
import { utf8Length } from "./batch.js";
import { Channel, type ChannelOwner } from "./channel.js";
import { TowlineError } from "./errors.js";
import { Fifo } from "./fifo.js";
import { Scheduler, type Turn } from "./scheduler.js";
import type { Terms } from "./terms.js";

export type Role = "client" | "server";

const MAX_KIND_BYTES = 128;
const MAX_CHANNEL_ID = 2 ** 32 - 1;
/** About what a channel with its exchange, and an unread message, take in memory beside their content. */
const CHANNEL_BYTES = 2048;
const MESSAGE_BYTES = 200;

/** A session's channels, and the signals that concern them. It sees frames once and in order. */
export class ChannelTable implements ChannelOwner {
  readonly terms: Terms;
  readonly scheduler: Scheduler;
  /** Channels whose observers are to be called. New ones have no observer yet. */
  readonly #changed = new Fifo<Channel>();
  /** Channels that have not ended on the wire. */
  readonly #channels = new Map<number, Channel>();
  /** Called when there is something to send or to tell an observer. */
  readonly #wake: () => void;
  /** The remainder of our own ids, divided by 2. */
  readonly #parity: number;
  #nextId: number;
  #highestOwnOpened = 0;
  #highestPeerOpened = 0;
  #ownCount = 0;
  #standingCount = 0;
  #heldBytes = 0;
  #deferred: (() => void)[] = [];
  /** Cancels that overtook their `open` (CAN-6). */
  readonly #earlyCancels = new Set<number>();
  /** Channels that await an answer to a signal: an `end` for a cancel, or credit. */
  readonly #unanswered = new Set<Channel>();
  /** Those among them whose signal goes in the next batch. */
  readonly #asking = new Set<Channel>();
  readonly #granting = new Set<Channel>();

  constructor(role: Role, terms: Terms, wake: () => void) {
    this.terms = terms;
    this.#wake = wake;
    this.#parity = role === "client" ? 1 : 0;
    this.#nextId = 2 - this.#parity;
    this.scheduler = new Scheduler(terms.limits.maxHeldBytes / 2);
  }

  get size(): number {
    return this.#channels.size;
  }

  /** Whether any exchange is under way, as opposed to standing open. */
  get busy(): boolean {
    return this.#channels.size > this.#standingCount || this.hasUnanswered;
  }

  get footprint(): number {
    let bytes = 0;
    for (const { inflow, outflow } of this.#channels.values())
      bytes += CHANNEL_BYTES + inflow.heldBytes + inflow.count * MESSAGE_BYTES + outflow.queuedBytes;
    return bytes;
  }

  get hasUnanswered(): boolean {
    return this.#unanswered.size > 0;
  }

  open(kind: string, standing: boolean): Channel {
    if (utf8Length(kind) > MAX_KIND_BYTES) {
      throw new TowlineError("invalid_argument", `a channel's kind has at most ${MAX_KIND_BYTES} bytes`);
    }
    if (this.#ownCount >= this.terms.limits.maxChannels || this.#nextId > MAX_CHANNEL_ID) {
      const limit = this.terms.limits.maxChannels;
      throw new TowlineError(
        "resource_exhausted",
        `the session's limit of ${limit} open channels is reached`,
      );
    }
    const channel = new Channel(this, this.#nextId, kind, true);
    channel.standing = standing;
    this.#nextId += 2;
    this.#ownCount++;
    if (standing) this.#standingCount++;
    this.#channels.set(channel.id, channel);
    this.scheduler.open(channel);
    this.#wake();
    return channel;
  }

  handleSignals(batch: Batch): void {
    for (const id of batch.cancels) {
      if (this.#isOwn(id)) continue;
      if (id <= this.#highestPeerOpened) this.#channels.get(id)?.handleCancel();
      else if (this.#earlyCancels.size < this.terms.limits.maxChannels) this.#earlyCancels.add(id);
    }
    for (const credit of batch.credits) {
      const channel = this.#channels.get(credit.channel);
      if (!channel) continue;
      channel.outflow.grant(Number(credit.limitBytes));
      this.schedule(channel);
    }
    for (const id of batch.blocked) {
      const channel = this.#channels.get(id);
      if (channel && channel.inflow.limitBytes > this.terms.limits.initialCreditBytes) this.grant(channel);
    }
  }

  handleFrame({ channel: id, body }: Frame): void {
    if (body.case === "open") {
      this.#accept(id, body.value.kind);
      return;
    }
    if (body.case && id > (this.#isOwn(id) ? this.#highestOwnOpened : this.#highestPeerOpened)) {
      throw new TowlineError("protocol_error", `a frame came for channel ${id}, which was never opened`);
    }
    const channel = this.#channels.get(id);
    if (!channel) return;
    if (body.case === "end" && channel.opener) this.#remove(channel);
    channel.handleFrame(body);
  }

  /** Lets producers hand in what they have gathered since the last batch. */
  runDeferred(): void {
    if (this.#deferred.length === 0) return;
    const deferred = this.#deferred;
    this.#deferred = [];
    for (const produce of deferred) produce();
  }

  /** The next frame to number. */
  next(roomBytes: number, bulkAllowed: boolean): Turn | undefined {
    const turn = this.scheduler.next(roomBytes, bulkAllowed);
    if (!turn) return undefined;
    const { channel, body } = turn;
    if (body.case === "open") this.#highestOwnOpened = channel.id;
    if (channel.handleSent()) this.#markChanged(channel);
    if (body.case === "end") this.#remove(channel);
    else if (channel.outflow.blocked) this.#unanswered.add(channel);
    return turn;
  }

  /** Puts the unanswered cancels and `blocked` signals in the next batch (CAN-2, CRD-4). */
  repeatSignals(): void {
    for (const channel of this.#unanswered) this.#asking.add(channel);
  }

  get hasSignals(): boolean {
    return this.#asking.size + this.#granting.size > 0;
  }

  takeSignals(batch: Batch): void {
    for (const channel of this.#asking) {
      (channel.opener && channel.closed ? batch.cancels : batch.blocked).push(channel.id);
    }
    for (const { id, inflow } of this.#granting) {
      batch.credits.push({
        $typeName: "towline.v1.Credit",
        channel: id,
        limitBytes: BigInt(inflow.limitBytes),
      });
    }
    this.#asking.clear();
    this.#granting.clear();
  }

  /** The next channel whose observer is to be called. */
  takeChanged(): Channel | undefined {
    const channel = this.#changed.shift();
    if (channel) channel.changed = false;
    return channel;
  }

  closeAll(error: TowlineError): void {
    for (const channel of this.#channels.values()) {
      channel.handleSessionEnd(error);
      this.#remove(channel);
    }
  }

  schedule(channel: Channel): void {
    if (channel.outflow.blocked) this.#unanswered.add(channel);
    else if (this.hasUnanswered && !(channel.opener && channel.closed)) this.#answered(channel);
    this.scheduler.update(channel);
    this.#wake();
  }

  notify(channel: Channel): void {
    this.#markChanged(channel);
    this.#wake();
  }

  grant(channel: Channel): void {
    this.#granting.add(channel);
    this.#wake();
  }

  closed(channel: Channel): void {
    if (!channel.opener || !this.#channels.has(channel.id)) return;
    if (channel.opened) {
      this.#unanswered.add(channel);
      this.#asking.add(channel);
    } else {
      this.#remove(channel);
    }
  }

  hold(bytes: number): void {
    this.#heldBytes += bytes;
    if (bytes > 0 && this.#heldBytes > this.terms.limits.maxHeldBytes) {
      const limit = this.terms.limits.maxHeldBytes;
      throw new TowlineError(
        "resource_exhausted",
        `unread messages weigh more than max_held_bytes, ${limit}`,
      );
    }
  }

  defer(produce: () => void): void {
    this.#deferred.push(produce);
    this.#wake();
  }

  #accept(id: number, kind: string): void {
    if (this.#isOwn(id) || id <= this.#highestPeerOpened) {
      throw new TowlineError("protocol_error", `channel ${id} was opened out of order, or by the wrong end`);
    }
    if (this.#channels.size - this.#ownCount >= this.terms.limits.maxChannels) {
      const limit = this.terms.limits.maxChannels;
      throw new TowlineError("resource_exhausted", `more channels were opened than max_channels, ${limit}`);
    }
    if (kind.length > MAX_KIND_BYTES) {
      throw new TowlineError("resource_exhausted", `a channel's kind is longer than ${MAX_KIND_BYTES} bytes`);
    }
    this.#highestPeerOpened = id;
    const channel = new Channel(this, id, kind, false);
    this.#channels.set(id, channel);
    this.notify(channel);
    if (this.#earlyCancels.size === 0) return;
    if (this.#earlyCancels.has(id)) channel.handleCancel();
    for (const early of this.#earlyCancels) if (early <= id) this.#earlyCancels.delete(early);
  }

  #markChanged(channel: Channel): void {
    if (!channel.changed) this.#changed.push(channel);
    channel.changed = true;
  }

  #answered(channel: Channel): void {
    this.#unanswered.delete(channel);
    this.#asking.delete(channel);
  }

  #remove(channel: Channel): void {
    if (!this.#channels.delete(channel.id)) return;
    if (channel.opener) this.#ownCount--;
    if (channel.standing) this.#standingCount--;
    this.#answered(channel);
    this.#granting.delete(channel);
  }

  #isOwn(id: number): boolean {
    return id % 2 === this.#parity;
  }
}

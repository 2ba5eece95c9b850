import type { Batch, Frame } from "../../gen/towline/v1/batch_pb.js";
import { emptyBatch, FRAGMENT_BYTES, MIN_ROOM_BYTES, OVERHEAD_BYTES } from "./batch.js";
import type { Channel } from "./channel.js";
import { ChannelTable, type Role } from "./channel-table.js";
import { fromStatus, TowlineError, toStatus } from "./errors.js";
import { ReceiveBuffer } from "./receive-buffer.js";
import { RepeatTimer } from "./repeat-timer.js";
import { SendBuffer } from "./send-buffer.js";
import type { Terms } from "./terms.js";

/** How far past the path's window interactive frames may go, so that they never wait for a bulk transfer's acks. */
const INTERACTIVE_ALLOWANCE_BYTES = 32 * 1024;

export interface SessionOptions {
  readonly role: Role;
  readonly terms: Terms;
  /** Called when there may be a batch to poll or observers to call. It must not do either itself. */
  readonly wake: () => void;
  /** Called by `dispatch` with each channel that the peer opens. It sets the channel's observer, or ends it. */
  readonly accept: (channel: Channel) => void;
}

/**
 * One end of a session, for either role, with no I/O and no clock. Batches and the time go in through `handle…`.
 * Batches come out of `pollBatch`, news for the application out of `dispatch`, and `deadline` says when to call
 * `handleTimeout`.
 */
export class Session {
  readonly terms: Terms;
  /** Why the session is over, once it is. A close on purpose has the code `closed`. */
  error: TowlineError | undefined;
  /** Whether the peer sent the `close`, and so needs none. */
  closedByPeer = false;
  readonly #accept: (channel: Channel) => void;
  readonly #table: ChannelTable;
  readonly #outgoing = new SendBuffer();
  readonly #incoming: ReceiveBuffer;
  readonly #frameTimer = new RepeatTimer();
  readonly #signalTimer = new RepeatTimer();
  /** When frames that pacing holds back may go. */
  #pacedAt = Infinity;

  constructor({ role, terms, wake, accept }: SessionOptions) {
    this.terms = terms;
    this.#accept = accept;
    this.#table = new ChannelTable(role, terms, wake);
    this.#incoming = new ReceiveBuffer(terms, (frame) => this.#table.handleFrame(frame));
  }

  /** The highest sequence number that we have given. */
  get sent(): number {
    return this.#outgoing.sent;
  }

  /** The highest of our sequence numbers that the peer has acknowledged. */
  get acked(): number {
    return this.#outgoing.acked;
  }

  /** The highest of the peer's sequence numbers that has taken effect. */
  get received(): number {
    return this.#incoming.received;
  }

  /** How many channels have not ended on the wire. */
  get channelCount(): number {
    return this.#table.size;
  }

  /** About how much memory its messages and frames hold, in both directions. It walks the channels. */
  get footprint(): number {
    return this.#table.footprint + this.#incoming.earlyBytes + this.#outgoing.keptBytes;
  }

  /** Whether we await anything from the peer. */
  get busy(): boolean {
    return this.sent > this.acked || this.#table.busy;
  }

  /** When `handleTimeout` is next needed. `Infinity` for never. */
  get deadline(): number {
    if (this.error) return Infinity;
    const ackAt = this.#incoming.ackAt === -Infinity ? Infinity : this.#incoming.ackAt;
    return Math.min(ackAt, this.#pacedAt, this.#frameTimer.deadline, this.#signalTimer.deadline);
  }

  /** Opens a channel. A `standing` one awaits nothing by being open. */
  open(kind: string, { standing = false } = {}): Channel {
    if (this.error) throw this.error;
    return this.#table.open(kind, standing);
  }

  /** Ends the session and all its channels. The caller sends `closeBatch()` if it can. */
  close(error = new TowlineError("closed", "the session was closed")): void {
    if (this.error) return;
    this.error = error;
    this.#table.closeAll(error);
  }

  closeBatch(): Batch {
    return { ...emptyBatch(), close: toStatus(this.error?.code === "closed" ? undefined : this.error) };
  }

  /** Takes a batch from any attachment. One that breaks a rule closes the session. */
  handleBatch(batch: Batch, now: number): void {
    if (this.error) return;
    if (batch.close) {
      this.closedByPeer = true;
      this.close(fromStatus(batch.close) ?? new TowlineError("closed", "the peer closed the session"));
      return;
    }
    try {
      if (this.#outgoing.acknowledge(batch.ack, now)) this.#frameTimer.reset();
      this.#table.handleSignals(batch);
      for (const frame of batch.frames) this.#incoming.handle(frame, now);
    } catch (error) {
      this.#closeOn(error);
    }
    this.#setTimers(now);
  }

  handleTimeout(now: number): void {
    if (now >= this.#pacedAt) this.#pacedAt = Infinity;
    if (now >= this.#incoming.ackAt) this.#incoming.ackAt = -Infinity;
    if (this.#signalTimer.expire(now)) this.#table.repeatSignals();
    if (this.#frameTimer.expire(now)) this.#outgoing.restart();
  }

  /** A ping has timed the path. Frames time it too, but on a slow link their own length gets in the way. */
  handleRoundTrip(ms: number): void {
    this.#outgoing.path.roundTrip(ms);
  }

  /** The unacknowledged frames are known to be lost. */
  handleLoss(): void {
    this.#outgoing.rewind();
  }

  /** Batches take a new path from now on, and whatever was on the old one may be lost (SES-12). */
  handleNewPath(): void {
    this.#outgoing.restart();
    this.#table.repeatSignals();
    this.#frameTimer.reset();
    this.#signalTimer.reset();
    if (this.received > 0) this.#incoming.ackAt = -Infinity;
  }

  /** A batch with just our `ack`, which then counts as sent. */
  ackBatch(): Batch {
    const batch = emptyBatch();
    batch.ack = this.#incoming.takeAck();
    return batch;
  }

  /**
   * A fifth of the path's window. A batch arrives only as a whole, so a stream of batches this size keeps
   * acknowledgements coming while the link stays full.
   */
  get streamBatchBytes(): number {
    return this.#outgoing.path.window / 5;
  }

  /**
   * The next batch to send, or nothing if nothing is due. With `maxBytes` it is one of a paced stream of batches, and
   * its frames weigh about that at most. With 0, it has no bulk frames. Without, it has all that the window allows.
   */
  pollBatch(now: number, maxBytes = Infinity): Batch | undefined {
    if (this.error) return undefined;
    const frames: Frame[] = [];
    try {
      this.#table.runDeferred();
      const room = Math.min(
        Math.max(maxBytes, FRAGMENT_BYTES + OVERHEAD_BYTES),
        this.terms.limits.maxBatchBytes,
      );
      const paces = maxBytes !== Infinity;
      const { path, flightBytes } = this.#outgoing;
      const paced = paces && now < path.pacedUntil;
      this.#takeFrames(frames, room, now, !paced && maxBytes > 0);
      if (paces && !paced) path.pace(this.#outgoing.flightBytes - flightBytes, now);
      this.#pacedAt = paced && this.#table.scheduler.waiting ? path.pacedUntil : Infinity;
    } catch (error) {
      this.#closeOn(error);
      return undefined;
    }
    this.#setTimers(now);
    const signals = this.#table.hasSignals;
    if (frames.length === 0 && !signals && now < this.#incoming.ackAt) return undefined;
    const batch = this.ackBatch();
    batch.frames = frames;
    if (signals) this.#table.takeSignals(batch);
    return batch;
  }

  /** Tells the application what has happened. Observers may use the session freely, and must not throw. */
  dispatch(): void {
    for (let channel = this.#table.takeChanged(); channel; channel = this.#table.takeChanged()) {
      if (!channel.observer && !channel.opener && !channel.closed) this.#accept(channel);
      channel.observer?.();
    }
  }

  #takeFrames(frames: Frame[], roomBytes: number, now: number, bulk: boolean): void {
    const outgoing = this.#outgoing;
    const { path } = outgoing;
    const ceiling = outgoing.flightBytes + roomBytes;
    for (let weight = outgoing.repeatWeight; weight > 0; weight = outgoing.repeatWeight) {
      if (outgoing.flightBytes >= path.window || outgoing.flightBytes + weight > ceiling) return;
      frames.push(outgoing.repeat());
    }
    while (this.#table.scheduler.waiting) {
      const flight = outgoing.flightBytes;
      const room = Math.min(ceiling, this.terms.limits.windowBytes) - flight;
      if (flight >= path.window || !bulk) path.limited(now);
      if (room < MIN_ROOM_BYTES || flight >= path.window + INTERACTIVE_ALLOWANCE_BYTES) break;
      const turn = this.#table.next(room, flight < path.window && bulk);
      if (!turn) break;
      frames.push(outgoing.add(turn.channel.id, turn.body, now));
    }
  }

  #setTimers(now: number): void {
    const waitMs = Math.max(this.terms.timers.resendMs, 2 * this.#outgoing.path.loadedRoundTripMs);
    if (this.sent > this.acked) this.#frameTimer.start(now, waitMs);
    if (this.#table.hasUnanswered) this.#signalTimer.start(now, waitMs);
    else this.#signalTimer.reset();
  }

  #closeOn(error: unknown): void {
    if (!(error instanceof TowlineError)) throw error;
    this.close(error);
  }
}

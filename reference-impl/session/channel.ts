import type { FrameBody } from "./batch.js";
import { fromStatus, TowlineError, toStatus } from "./errors.js";
import { Inflow } from "./inflow.js";
import { Outflow } from "./outflow.js";
import type { Terms } from "./terms.js";

/** How much a producer may queue on one channel before it should wait. */
const HIGH_WATER_BYTES = 128 * 1024;

/** What a channel needs of its session. */
export interface ChannelOwner {
  readonly terms: Terms;
  /** About how much memory all its channels hold. It walks them, so it is not for every message. */
  readonly footprint: number;
  /** The channel's outflow has changed. */
  schedule(channel: Channel): void;
  /** The channel's observer should be called. */
  notify(channel: Channel): void;
  /** The channel's limit should be sent. */
  grant(channel: Channel): void;
  /** The channel has just closed for its application. */
  closed(channel: Channel): void;
  /** The channel holds `bytes` more, or less if negative. */
  hold(bytes: number): void;
  /** Runs `produce` just before the next batch is made. */
  defer(produce: () => void): void;
}

/**
 * One channel, for either role. The application calls the methods without a `handle` prefix, and learns of
 * every change through `observer`.
 */
export class Channel {
  readonly id: number;
  readonly kind: string;
  /** Whether this end opened it. */
  readonly opener: boolean;
  readonly owner: ChannelOwner;
  readonly outflow: Outflow;
  readonly inflow: Inflow;
  /** Called, outside the session's own work, when there is something to read, room to write, or an end. */
  observer: (() => void) | undefined;
  /** Whether a producer may go on. If not, the observer is called when it may. */
  writable = true;
  /** Whether the opener has finished sending. */
  finished = false;
  /** Whether the application is done with it: it was ended or cancelled, or the session is over. */
  closed = false;
  /** Why it closed, unless with `OK`. */
  error: TowlineError | undefined;
  /** Whether its `open` has a sequence number. */
  opened: boolean;
  /** Whether the scheduler has it in a queue. */
  scheduled = false;
  /** Whether its observer is waiting to be called. */
  changed = false;
  /** Whether it stays open without awaiting anything, as a document does, so that silence is no sign of trouble. */
  standing = false;
  /** Its part of the session's total of held bytes. */
  #countedBytes = 0;

  constructor(owner: ChannelOwner, id: number, kind: string, opener: boolean) {
    this.owner = owner;
    this.id = id;
    this.kind = kind;
    this.opener = opener;
    this.opened = !opener;
    this.outflow = new Outflow(owner.terms.limits.initialCreditBytes);
    this.inflow = new Inflow(owner.terms.limits);
  }

  /** Queues a message, whose bytes must not change afterwards. Does nothing on a closed channel. */
  send(message: Uint8Array): void {
    if (this.closed) return;
    if (this.opener && this.finished)
      throw new TowlineError("invalid_argument", "send was called after finish");
    const limit = this.owner.terms.limits.maxMessageBytes;
    if (message.length > limit) {
      const text = `a message of ${message.length} bytes is over the session's limit of ${limit}`;
      throw new TowlineError("resource_exhausted", text);
    }
    this.outflow.push(message);
    if (this.outflow.queuedBytes >= HIGH_WATER_BYTES) this.writable = false;
    this.owner.schedule(this);
  }

  /** Consumes the next message, which returns its credit. Messages ahead of the peer's `end` outlive it. */
  read(): Uint8Array | undefined {
    const message = this.inflow.read();
    if (!message || this.closed) return message;
    this.#count();
    if (this.inflow.raiseLimit()) this.owner.grant(this);
    return message;
  }

  /** The opener sends no more. */
  finish(): void {
    if (this.closed || this.finished) return;
    this.finished = true;
    this.outflow.last = { case: "finish", value: { $typeName: "towline.v1.Finish" } };
    this.owner.schedule(this);
  }

  /** The acceptor ends the channel, after the messages that it has queued. */
  end(error?: TowlineError): void {
    if (this.closed) return;
    this.outflow.last = { case: "end", value: toStatus(error) };
    this.inflow.drop();
    this.#close(error);
  }

  /** The opener cancels. Nothing more can be read, even if the `end` has already arrived (CAN-1). */
  cancel(error?: TowlineError): void {
    this.inflow.drop();
    if (this.closed) return;
    this.outflow.drop();
    this.#close(error ?? new TowlineError("cancelled", "the exchange was cancelled"));
  }

  /** Gives up on the exchange in the way that this end's role allows. */
  fail(error: TowlineError): void {
    if (this.opener) this.cancel(error);
    else this.end(error);
  }

  /** Takes a frame other than `open`. */
  handleFrame(body: FrameBody): void {
    if (body.case === undefined) return;
    if (body.case === (this.opener ? "finish" : "end") && (this.opener || !this.closed)) {
      throw this.#violation(`its ${this.opener ? "acceptor" : "opener"} sent ${body.case}`);
    }
    if (this.closed) return;
    if (!this.opener && this.finished) throw this.#violation("a frame followed finish");
    if (body.case === "message" || body.case === "fragment") {
      this.inflow.push(body.value, body.case === "message");
      this.#count();
      if (body.case === "message") this.owner.notify(this);
    } else if (body.case === "finish") {
      if (this.inflow.inMessage) throw this.#violation("finish came inside a message");
      this.finished = true;
      this.owner.notify(this);
    } else if (body.case === "end") {
      this.inflow.dropUnfinished();
      this.outflow.drop();
      this.#close(fromStatus(body.value));
    }
  }

  /** A frame has left the outflow. Returns whether that made the channel writable again. */
  handleSent(): boolean {
    if (this.writable || this.outflow.queuedBytes > HIGH_WATER_BYTES / 2) return false;
    this.writable = true;
    return true;
  }

  /** Takes the opener's cancel. An `end` that is still queued has lost the race (CAN-5). */
  handleCancel(): void {
    const error = new TowlineError("cancelled", "the opener cancelled");
    this.outflow.drop();
    this.outflow.last = { case: "end", value: toStatus(error) };
    this.inflow.drop();
    if (this.closed) this.owner.schedule(this);
    else this.#close(error);
  }

  /** The session is over. */
  handleSessionEnd(error: TowlineError): void {
    this.outflow.drop();
    this.inflow.dropUnfinished();
    if (!this.closed) this.#close(error);
  }

  #close(error: TowlineError | undefined): void {
    this.closed = true;
    this.error = error;
    this.#count();
    this.owner.closed(this);
    this.owner.schedule(this);
    this.owner.notify(this);
  }

  /** What a closed channel still holds belongs to its application, and no longer counts against the session. */
  #count(): void {
    const held = this.closed ? 0 : this.inflow.heldBytes;
    const change = held - this.#countedBytes;
    this.#countedBytes = held;
    this.owner.hold(change);
  }

  #violation(what: string): TowlineError {
    return new TowlineError("protocol_error", `on channel ${this.id}, ${what}`);
  }
}

import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { emptyBatch } from "../session/batch.js";
import { TowlineError, toStatus } from "../session/errors.js";
import { Driver, type DriverOptions } from "./driver.js";

const MAX_ATTACHMENTS = 8;

/** The server's end of one stream, or of one `Poll`. */
export interface Sink {
  /** Whether it takes a single batch and is then spent, while its attachment lives on. */
  readonly single: boolean;
  /** False while the connection is backed up. The carrier calls `drain` when that is over. */
  readonly writable: boolean;
  send(batch: Batch): void;
  /** With an error, the request fails, and the client tries again after a pause. */
  end(error?: TowlineError): void;
}

/** A session as the server's carriers see it. */
export interface SessionPort {
  /** Starts a stream or a `Poll`, with the batch that its request held. */
  attach(attachment: number, sink: Sink, batch: Batch | undefined): void;
  /** The sink's connection is gone. */
  detach(attachment: number, sink: Sink): void;
  drain(): void;
  /** Takes a batch from a stream. */
  receive(attachment: number, batch: Batch): void;
  /** Takes a batch from `Append`, and gives the reply (APP-1). */
  append(attachment: number, batch: Batch): Batch | Promise<Batch>;
}

interface Attachment {
  readonly number: number;
  /** Absent between the `Poll` calls of a `poll` attachment. */
  sink: Sink | undefined;
  heardAt: number;
  ping: number;
  pongDue: boolean;
}

/** The server's side of a session: its attachments, the client's choice among them, and the resume window. */
export class Hub extends Driver implements SessionPort {
  readonly #attachments = new Map<number, Attachment>();
  #choice = 0;
  /** The chosen attachment's number. The attachment itself may be gone, or not yet here. */
  #downlink = 0;
  #expiresAt: number;
  #draining = false;
  /** Whether the downlink is still to get its first word of that. */
  #drainingDue = false;

  constructor(options: DriverOptions) {
    super("server", options);
    this.#expiresAt = performance.now() + options.terms.timers.unusedTimeoutMs;
    this.wake();
  }

  attach(number: number, sink: Sink, batch: Batch | undefined): void {
    const attachment = this.#attachments.get(number) ?? this.#add(number);
    const replaced = attachment.sink;
    attachment.sink = sink;
    replaced?.end();
    this.receive(number, batch ?? emptyBatch());
    if (number === this.#downlink) this.session.handleLoss();
  }

  detach(number: number, sink: Sink): void {
    const attachment = this.#attachments.get(number);
    if (attachment?.sink !== sink) return;
    attachment.sink = undefined;
    if (!sink.single) this.#attachments.delete(number);
  }

  drain(): void {
    this.wake();
  }

  /** Tells the client to take new work to a new session (DRN-1). */
  announceDraining(): void {
    this.#draining = true;
    this.#drainingDue = true;
    this.wake();
  }

  receive(number: number, batch: Batch): void {
    const now = performance.now();
    this.#expiresAt = now + this.session.terms.timers.resumeWindowMs;
    const attachment = this.#attachments.get(number);
    if (attachment) {
      attachment.heardAt = now;
      attachment.ping = Math.max(attachment.ping, batch.ping);
      attachment.pongDue ||= batch.ping > 0;
    }
    if (batch.choice > this.#choice) {
      this.#choice = batch.choice;
      this.#downlink = number;
      this.session.handleNewPath();
    }
    this.handleBatch(batch, now);
  }

  append(number: number, batch: Batch): Batch {
    this.receive(number, batch);
    return this.session.error ? this.session.closeBatch() : this.session.ackBatch();
  }

  protected flush(now: number): number {
    for (const attachment of this.#attachments.values()) {
      while (attachment.sink?.writable) {
        const { sink, number } = attachment;
        const maxBytes = sink.single ? Infinity : this.session.streamBatchBytes;
        let batch = number === this.#downlink ? this.session.pollBatch(now, maxBytes) : undefined;
        if (attachment.pongDue) {
          attachment.pongDue = false;
          batch ??= emptyBatch();
          batch.pong = attachment.ping;
          batch.sent = this.session.sent;
        }
        if (this.#draining && number === this.#downlink && (batch || this.#drainingDue)) {
          this.#drainingDue = false;
          batch ??= emptyBatch();
          batch.draining = true;
        }
        if (!batch) break;
        if (sink.single) attachment.sink = undefined;
        sink.send(batch);
      }
    }
    return this.#expiresAt;
  }

  protected expire(now: number, overslept: boolean): void {
    if (overslept) this.#expiresAt = Math.max(this.#expiresAt, now + this.session.terms.timers.pingTimeoutMs);
    if (now >= this.#expiresAt) {
      this.session.close(
        new TowlineError("session_lost", "the client was away for longer than the resume window"),
      );
    }
  }

  protected stop(): void {
    const batch = this.session.closeBatch();
    for (const { sink } of this.#attachments.values()) {
      sink?.send(batch);
      sink?.end();
    }
    this.#attachments.clear();
  }

  /** Makes room if need be, at the cost of the attachment that was heard from longest ago (CAR-12). */
  #add(number: number): Attachment {
    if (this.#attachments.size >= MAX_ATTACHMENTS) {
      const oldest = [...this.#attachments.values()]
        .filter((other) => other.number !== this.#downlink)
        .reduce((a, b) => (b.heardAt < a.heardAt ? b : a));
      this.#attachments.delete(oldest.number);
      oldest.sink?.end();
    }
    const attachment: Attachment = { number, sink: undefined, heardAt: 0, ping: 0, pongDue: false };
    this.#attachments.set(number, attachment);
    return attachment;
  }
}

function lostBatch(): Batch {
  return {
    ...emptyBatch(),
    close: toStatus(new TowlineError("session_lost", "the server holds no such session")),
  };
}

/** Stands in for a session that is unknown, or is not the caller's (SES-18, SEC-3). */
export const LOST_SESSION: SessionPort = {
  attach(_attachment, sink) {
    sink.send(lostBatch());
    sink.end();
  },
  detach() {},
  drain() {},
  receive() {},
  append: lostBatch,
};

import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import { type ErrorSink, handlerFailure } from "./faults.js";
import { Waiter } from "./waiter.js";

/**
 * A channel of an application's own kind. Iterate over it to read the peer's messages. The loop ends when the
 * peer has no more to send, and throws if the exchange fails or is cancelled.
 */
export interface MessageChannel extends AsyncIterable<Uint8Array> {
  /** Aborted when the exchange fails or is cancelled. */
  readonly signal: AbortSignal;
  /** Queues a message, whose bytes must not change afterwards. Await it, so that a slow reader slows you down. */
  send(message: Uint8Array): Promise<void>;
}

/** The opener's end. Leaving its loop early cancels the exchange. */
export interface OpenedChannel extends MessageChannel {
  /** Says that no more messages will be sent. */
  finish(): void;
  cancel(): void;
}

/** Serves one channel, which ends when the handler returns or throws. */
export type ChannelHandler<Context> = (channel: MessageChannel, context: Context) => void | Promise<void>;

/** A channel as promises and an async iterator. */
export class ChannelStream implements OpenedChannel {
  readonly channel: Channel;
  readonly #waiter = new Waiter();
  readonly #abort = new AbortController();
  #cancelled = false;

  /** `signal` cancels a channel that this end opened. */
  constructor(channel: Channel, signal?: AbortSignal) {
    this.channel = channel;
    const cancel = (): void => this.cancel(signal?.reason);
    signal?.addEventListener("abort", cancel);
    channel.observer = () => {
      if (channel.error) this.#abort.abort(channel.error);
      if (channel.closed && channel.inflow.empty) signal?.removeEventListener("abort", cancel);
      this.#waiter.wake();
    };
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  async send(message: Uint8Array): Promise<void> {
    this.channel.send(message);
    await this.writable();
  }

  /** Resolves when a producer may go on, and rejects if the exchange has failed. */
  async writable(): Promise<void> {
    while (!this.channel.writable && !this.channel.closed) await this.#waiter.wait();
    if (this.channel.error) throw this.signal.reason ?? this.channel.error;
  }

  finish(): void {
    this.channel.finish();
  }

  cancel(reason?: unknown): void {
    const error = new TowlineError("cancelled", "the exchange was cancelled");
    this.#cancelled = true;
    this.channel.cancel(error);
    this.#abort.abort(reason ?? error);
    this.#waiter.wake();
  }

  /** Resolves to whether a message can be read now, or to false if none will come. Rejects on failure. */
  async readable(): Promise<boolean> {
    const { channel } = this;
    while (channel.inflow.empty) {
      if (this.#cancelled) throw this.signal.reason;
      if (channel.error) throw channel.error;
      if (channel.closed || (channel.finished && !channel.opener)) return false;
      await this.#waiter.wait();
    }
    return true;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    try {
      while (await this.readable()) {
        const message = this.channel.read();
        if (message) yield message;
      }
    } finally {
      if (this.channel.opener && !this.channel.closed) this.cancel();
    }
  }
}

/** Runs `serve` on a channel that the peer opened, and ends the channel with its outcome. */
export function serveChannel(
  channel: Channel,
  serve: (stream: ChannelStream) => unknown,
  onError: ErrorSink,
): void {
  const stream = new ChannelStream(channel);
  (async () => serve(stream))().then(
    () => channel.end(),
    (thrown: unknown) => {
      if (!channel.closed) channel.end(handlerFailure(thrown, onError));
    },
  );
}

export function refuseKind(channel: Channel): void {
  channel.end(
    new TowlineError("unimplemented", `channels of the kind "${channel.kind}" are not served here`),
  );
}

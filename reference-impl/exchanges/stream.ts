import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import { type ErrorSink, handlerFailure } from "./faults.js";
import { readMessage } from "./messages.js";
import { Waiter } from "./waiter.js";

/** A channel as promises and an async iterator. */
export class ChannelStream implements AsyncIterable<Uint8Array> {
  readonly channel: Channel;
  /** Woken by every change in the channel. */
  readonly waiter = new Waiter();
  /** Why this end cancelled, if it did. */
  cancelled: { readonly reason: unknown } | undefined;
  readonly #abort = new AbortController();
  readonly #release: () => void;
  #ignoring = false;

  /** `signal` cancels a channel that this end opened. */
  constructor(channel: Channel, signal?: AbortSignal) {
    this.channel = channel;
    const cancel = (): void => this.cancel(signal?.reason);
    signal?.addEventListener("abort", cancel);
    this.#release = () => signal?.removeEventListener("abort", cancel);
    channel.observer = () => {
      if (channel.error) this.#abort.abort(channel.error);
      if (this.#ignoring) while (channel.read());
      this.waiter.wake();
    };
  }

  /** Aborted when the exchange fails or is cancelled. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  async send(message: Uint8Array): Promise<void> {
    // It is encoded later, where an error would have no caller to go to.
    if (!(message instanceof Uint8Array))
      throw new TowlineError("invalid_argument", "send takes a Uint8Array");
    this.channel.send(message);
    await this.writable();
  }

  /** Resolves when a producer may go on, and rejects if the exchange has failed. */
  async writable(): Promise<void> {
    while (!this.channel.writable && !this.channel.closed) await this.waiter.wait();
    if (this.channel.error) throw this.cancelled?.reason ?? this.channel.error;
  }

  finish(): void {
    this.channel.finish();
  }

  cancel(reason?: unknown): void {
    const error = new TowlineError("cancelled", "the exchange was cancelled");
    this.cancelled ??= { reason: reason ?? error };
    this.channel.cancel(error);
    this.#abort.abort(this.cancelled.reason);
    this.#release();
    this.waiter.wake();
  }

  /** Whether nothing more will come, for when there is nothing to read. Throws if that is through a failure. */
  exhausted(): boolean {
    const { channel } = this;
    if (this.cancelled) throw this.cancelled.reason;
    if (channel.closed) this.#release();
    if (channel.error) throw channel.error;
    return channel.closed || (channel.finished && !channel.opener);
  }

  /** The peer's next message, or nothing if it has no more. Rejects if the exchange fails. */
  async receive<D extends DescMessage>(schema: D): Promise<MessageShape<D> | undefined> {
    for (;;) {
      const message = readMessage(this.channel, schema);
      if (message || this.exhausted()) return message;
      await this.waiter.wait();
    }
  }

  /** The message that the opener has to begin with. */
  async request<D extends DescMessage>(schema: D): Promise<MessageShape<D>> {
    const request = await this.receive(schema);
    if (!request)
      throw new TowlineError("invalid_argument", `the channel was finished without a ${schema.name}`);
    return request;
  }

  /** The same, where the exchange has no other message from the opener. Any that come are dropped, not held. */
  async onlyRequest<D extends DescMessage>(schema: D): Promise<MessageShape<D>> {
    const request = await this.request(schema);
    this.#ignoring = true;
    while (this.channel.read());
    return request;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    try {
      for (;;) {
        const message = this.channel.read();
        if (message) yield message;
        else if (this.exhausted()) return;
        else await this.waiter.wait();
      }
    } finally {
      this.abandon();
    }
  }

  /** The reader has left, so an exchange that this end opened, and that is not over, is cancelled. */
  abandon(): void {
    if (this.channel.opener && !this.channel.closed) this.cancel();
    this.#release();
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

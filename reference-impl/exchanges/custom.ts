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

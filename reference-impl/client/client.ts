import {
  type ChannelHandler,
  ChannelStream,
  type OpenedChannel,
  refuseKind,
  serveChannel,
} from "../exchanges/custom.js";
import type { EditorBuffer } from "../exchanges/document/buffer.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";
import { type ClientState, Connection } from "./connection.js";
import type { Dialer } from "./dialer.js";
import { type DocumentOptions, type EditorDocument, SyncedDocument } from "./document.js";

export interface ClientOptions {
  /** Gives up on connecting. It has no effect once the client is connected. */
  readonly signal?: AbortSignal;
  /** Called whenever `client.state` changes. */
  readonly onState?: (state: ClientState) => void;
  /** Hears of what your callbacks and handlers throw. By default it is logged to the console. */
  readonly onError?: ErrorSink;
  /** Serves channels of your own kinds, when the server opens them. */
  readonly channels?: Readonly<Record<string, ChannelHandler<Client>>>;
}

/** The editor's end of the line. It outlives connections, and opens a new session when one is lost. */
export class Client {
  readonly #connection: Connection;
  readonly #documents = new Set<SyncedDocument>();
  readonly #handlers: ReadonlyMap<string, ChannelHandler<Client>>;
  readonly #onError: ErrorSink;
  #discarded = 0;

  private constructor(dialer: Dialer, { onState, onError = console.error, channels = {} }: ClientOptions) {
    this.#onError = onError;
    this.#handlers = new Map(Object.entries(channels));
    this.#connection = new Connection({
      dialer,
      kinds: [...this.#handlers.keys()],
      accept: (channel) => this.#accept(channel),
      opened: (session) => {
        for (const document of this.#documents) guarded(() => document.openOn(session), onError);
      },
      changed: (state) => guarded(() => onState?.(state), onError),
    });
  }

  /** @internal */
  static async start(dialer: Dialer, options: ClientOptions): Promise<Client> {
    const { signal } = options;
    signal?.throwIfAborted();
    const client = new Client(dialer, options);
    const abort = (): void => void client.#connection.close(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      await client.#connection.start();
      return client;
    } catch (error) {
      void client.close();
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  get state(): ClientState {
    return this.#connection.state;
  }

  /** How many results have been dropped because the text had moved on. */
  get discarded(): number {
    return this.#discarded;
  }

  /** Starts mirroring a buffer on the server. */
  open(buffer: EditorBuffer, options: DocumentOptions = {}): EditorDocument {
    if (this.state.status === "closed") throw new TowlineError("closed", "the client is closed");
    const host = {
      connection: this.#connection,
      onError: this.#onError,
      discarded: () => void this.#discarded++,
      closed: (closed: SyncedDocument) => void this.#documents.delete(closed),
    };
    const document = new SyncedDocument(host, buffer, options);
    this.#documents.add(document);
    return document;
  }

  /** Opens a channel of your own kind, such as `com.example.telemetry`. */
  async openChannel(kind: string, { signal }: { signal?: AbortSignal } = {}): Promise<OpenedChannel> {
    const session = await this.#session(signal);
    signal?.throwIfAborted();
    return new ChannelStream(session.open(kind), signal);
  }

  /** Ends the session, and with it whatever is under way. The process can then exit. */
  async close(): Promise<void> {
    for (const document of this.#documents) document.close();
    await this.#connection.close();
  }

  /** The session, once there is one. `signal` ends the wait. */
  #session(signal: AbortSignal | undefined): Promise<Session> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener("abort", abort);
      void this.#connection
        .ready()
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener("abort", abort));
    });
  }

  #accept(channel: Channel): void {
    const handler = this.#handlers.get(channel.kind);
    if (handler) serveChannel(channel, (stream) => handler(stream, this), this.#onError);
    else refuseKind(channel);
  }
}

import type { ChannelHandler, OpenedChannel } from "../exchanges/custom.js";
import type { Diff } from "../exchanges/diffs/diff.js";
import { DiffSender } from "../exchanges/diffs/editor.js";
import type { EditorBuffer } from "../exchanges/document/buffer.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import { KINDS } from "../exchanges/kinds.js";
import { openPipe, type Pipe, type PipeOptions } from "../exchanges/pipe/editor.js";
import { ChannelStream, refuseKind, serveChannel } from "../exchanges/stream.js";
import {
  Task,
  type TaskEvent,
  type TaskOptions,
  type ToolOptions,
  taskEvents,
} from "../exchanges/task/editor.js";
import { serveToolCall } from "../exchanges/tool/editor.js";
import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";
import { type ClientState, Connection } from "./connection.js";
import type { Dialer } from "./dialer.js";
import { type DocumentOptions, type EditorDocument, SyncedDocument } from "./document.js";

export interface ClientOptions extends ToolOptions {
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
  readonly #toolOptions: ToolOptions;
  readonly #diffSenders = new Map<string, DiffSender>();
  /** The live tasks of each session, by the id of their channel. */
  readonly #tasks = new WeakMap<Session, Map<number, Task>>();
  #discarded = 0;

  private constructor(dialer: Dialer, options: ClientOptions) {
    const { onState, onError = console.error, channels = {}, tools, approve } = options;
    this.#toolOptions = { tools, approve };
    this.#onError = onError;
    this.#handlers = new Map(Object.entries(channels));
    this.#connection = new Connection({
      dialer,
      kinds: [KINDS.tool, ...this.#handlers.keys()],
      accept: (channel, session) => this.#accept(channel, session),
      awaits: (session) => [...this.#diffSenders.values()].some((sender) => sender.awaits(session)),
      opened: (session) => {
        this.#tasks.set(session, new Map());
        for (const sender of this.#diffSenders.values()) sender.resume(session);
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
    this.#checkOpen();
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

  /**
   * Gives the agent a task. It starts when the loop does, and the loop ends when the task is done. Leaving the loop
   * early cancels it. If the session is lost the loop throws, and the task's outcome is unknown.
   */
  task(prompt: string, options: TaskOptions = {}): AsyncIterableIterator<TaskEvent> {
    return taskEvents(() =>
      this.#open(KINDS.task, options.signal, (stream, session) => {
        if (typeof prompt !== "string")
          throw new TowlineError("invalid_argument", "the prompt has to be a string");
        for (const document of this.#documents) guarded(() => document.syncOn(session), this.#onError);
        const confirm = (): Promise<void> => this.#connection.confirm(session);
        const task = new Task(stream, prompt, { ...this.#toolOptions, ...options }, confirm);
        const tasks = this.#tasks.get(session)?.set(stream.channel.id, task);
        task.onEnd.add(() => tasks?.delete(stream.channel.id));
        return task;
      }),
    );
  }

  /**
   * Adds a change that has been applied to the server's log of a workspace, and resolves to its version there once it
   * is durable. It is sent again, in order, across lost sessions, until then or until the client is closed.
   */
  async recordDiff(workspace: string, diff: Diff): Promise<number> {
    this.#checkOpen();
    const sender = this.#diffSenders.get(workspace) ?? new DiffSender(workspace);
    this.#diffSenders.set(workspace, sender);
    // A failure to open a session shows in `state`, and the diff waits for a later one.
    if (!this.#connection.session) this.#connection.ready().catch(() => {});
    return sender.record(diff, this.#connection.session);
  }

  /** Opens a pipe to the service that the server offers under `name`. */
  pipe(name: string, options: PipeOptions = {}): Promise<Pipe> {
    return this.#open(KINDS.pipe, options.signal, (stream) => openPipe(stream, name, options));
  }

  /** Opens a channel of your own kind, such as `com.example.telemetry`. */
  openChannel(kind: string, { signal }: { signal?: AbortSignal } = {}): Promise<OpenedChannel> {
    return this.#open(kind, signal, (stream) => stream);
  }

  /**
   * Ends the session, and with it whatever is under way. Messages that were queued get one try to go first, up to a
   * window's worth. The process can then exit.
   */
  async close(): Promise<void> {
    for (const document of this.#documents) document.close();
    const unrecorded = new TowlineError(
      "closed",
      "the client was closed before the diff was known to be recorded",
    );
    for (const sender of this.#diffSenders.values()) sender.fail(unrecorded);
    await this.#connection.close();
  }

  #checkOpen(): void {
    if (this.state.status === "closed") throw new TowlineError("closed", "the client is closed");
  }

  /** Opens a channel as soon as there is a session, and has `begin` start its exchange. */
  async #open<T>(
    kind: string,
    signal: AbortSignal | undefined,
    begin: (stream: ChannelStream, session: Session) => T,
  ): Promise<T> {
    const session = this.#connection.session ?? (await this.#session(signal));
    signal?.throwIfAborted();
    const stream = new ChannelStream(session.open(kind), signal);
    try {
      return begin(stream, session);
    } catch (error) {
      stream.cancel();
      throw error;
    }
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

  #accept(channel: Channel, session: Session): void {
    const tasks = this.#tasks.get(session);
    const handler = this.#handlers.get(channel.kind);
    if (handler) serveChannel(channel, (stream) => handler(stream, this), this.#onError);
    else if (channel.kind !== KINDS.tool) refuseKind(channel);
    else
      serveChannel(channel, (stream) => serveToolCall(stream, ({ task }) => tasks?.get(task)), this.#onError);
  }
}

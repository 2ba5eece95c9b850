import type { Feedback as FeedbackMessage } from "../../gen/towline/v1/document_pb.js";
import { CompletionJob, type CompletionService } from "../exchanges/completion/agent.js";
import { WorkQueue } from "../exchanges/completion/queue.js";
import type { OpenedChannel } from "../exchanges/custom.js";
import { serveDiffs } from "../exchanges/diffs/agent.js";
import type { Diff } from "../exchanges/diffs/diff.js";
import type { DiffLog } from "../exchanges/diffs/log.js";
import { Mirror } from "../exchanges/document/mirror.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import { KINDS } from "../exchanges/kinds.js";
import { servePipe } from "../exchanges/pipe/agent.js";
import { ChannelStream, refuseKind, serveChannel } from "../exchanges/stream.js";
import { serveTask, type TaskRequest } from "../exchanges/task/agent.js";
import type { Channel } from "../session/channel.js";
import type { Session } from "../session/session.js";
import type { Agent, EditorSession, Feedback } from "./agent.js";

/** The kinds of channel that `agent` serves. */
export function kindsOf(agent: Agent): string[] {
  const standard = Object.entries({
    [KINDS.document]: true,
    [KINDS.completion]: agent.complete,
    [KINDS.task]: agent.task,
    [KINDS.diffs]: agent.diffs,
    [KINDS.pipe]: agent.pipes,
  });
  return [
    ...standard.filter(([, served]) => served).map(([kind]) => kind),
    ...Object.keys(agent.channels ?? {}),
  ];
}

/** Makes a function run in an exchange's trace context. */
type Bind = NonNullable<CompletionService<unknown>["bind"]>;

/** Follows a channel that the editor has opened, and calls `serve` to have it served. */
export type Watch = (channel: Channel, serve: (bind: Bind) => void) => void;

/** What a server with many users adds to a session. A worker has none. */
export interface Overseer {
  readonly onError: ErrorSink;
  readonly watch: Watch | undefined;
  /** Runs work that keeps about `bytes` of memory alive, or rejects if there is no room for it. */
  hold<T>(bytes: number, run: () => T | Promise<T>): Promise<T>;
  /** The same for a task, of which only so many may run. */
  runTask(bytes: number, run: () => void | Promise<void>): Promise<void>;
}

const ENTRY_BYTES = 128;

function weighTask({ prompt, turns, tools }: TaskRequest): number {
  let bytes = 2 * prompt.length + 8 * JSON.stringify(tools.offered).length;
  for (const turn of turns) bytes += ENTRY_BYTES + 2 * (turn.prompt.length + turn.answer.length);
  return bytes;
}

function weighDiffs(diffs: readonly Diff[]): number {
  let bytes = 0;
  for (const { path, oldPath = "", hunks } of diffs)
    bytes += ENTRY_BYTES + 2 * (path.length + oldPath.length + hunks.length);
  return bytes;
}

/** Joins one session's channels to the agent's handlers. */
export class AgentSession implements EditorSession {
  readonly principal: string;
  readonly #agent: Agent;
  readonly #session: Session;
  readonly #onError: ErrorSink;
  readonly #overseer: Overseer | undefined;
  readonly #mirrors = new Map<number, Mirror>();
  #queue: WorkQueue | undefined;
  #documentUnits = 0;
  #diffChannels = 0;

  constructor(agent: Agent, principal: string, session: Session, overseer?: Overseer) {
    this.#agent = agent;
    this.principal = principal;
    this.#session = session;
    this.#overseer = overseer;
    this.#onError = overseer?.onError ?? agent.onError ?? console.error;
  }

  /** How much text its documents hold, in UTF-16 code units. */
  get documentUnits(): number {
    return this.#documentUnits;
  }

  /** How many of its channels the editor would open again by itself in a new session. */
  get standingCount(): number {
    return this.#mirrors.size + this.#diffChannels;
  }

  get documents(): AgentDocument[] {
    return [...this.#mirrors.values()].flatMap(({ current }) => current ?? []);
  }

  openChannel(kind: string, { signal }: { signal?: AbortSignal } = {}): OpenedChannel {
    signal?.throwIfAborted();
    return new ChannelStream(this.#session.open(kind), signal);
  }

  accept(channel: Channel): void {
    const watch = this.#overseer?.watch;
    if (watch) watch(channel, (bind) => this.#serve(channel, bind));
    else this.#serve(channel);
  }

  #serve(channel: Channel, bind?: Bind): void {
    const { complete } = this.#agent;
    const serve = this.#service(channel.kind);
    if (serve) serveChannel(channel, serve, this.#onError);
    else if (channel.kind === KINDS.document) this.#mirror(channel);
    else if (channel.kind === KINDS.completion && complete) this.#complete(channel, complete, bind);
    else refuseKind(channel);
  }

  #service(kind: string): ((stream: ChannelStream) => unknown) | undefined {
    const agent = this.#agent;
    const { channels = {}, task, diffs, pipes } = agent;
    const own = Object.hasOwn(channels, kind) ? channels[kind] : undefined;
    if (own) return (stream) => own(stream, this);
    if (kind === KINDS.pipe && pipes) return (stream) => servePipe(stream, pipes, this);
    if (kind === KINDS.diffs && diffs) return (stream) => this.#recordDiffs(stream, diffs);
    if (kind !== KINDS.task || !task) return undefined;
    return (stream) =>
      serveTask(stream, this.#session, (request) => {
        const run = (): void | Promise<void> => task.call(agent, { ...request, session: this });
        return this.#overseer ? this.#overseer.runTask(weighTask(request), run) : run();
      });
  }

  #recordDiffs(stream: ChannelStream, log: DiffLog): Promise<void> {
    this.#diffChannels++;
    const append: DiffLog["append"] = (key, diffs) =>
      this.#overseer?.hold(weighDiffs(diffs), () => log.append(key, diffs)) ?? log.append(key, diffs);
    return serveDiffs(stream, { append }, this.principal, this.#onError).finally(() => this.#diffChannels--);
  }

  #complete(channel: Channel, complete: NonNullable<Agent["complete"]>, bind?: Bind): void {
    this.#queue ??= new WorkQueue(this.#agent.concurrency ?? 16);
    new CompletionJob(channel, {
      bind,
      queue: this.#queue,
      onError: this.#onError,
      mirror: (opening) => this.#mirrors.get(opening),
      session: this,
      produce: (request) => complete.call(this.#agent, request),
    });
  }

  #mirror(channel: Channel): void {
    const agent = this.#agent;
    const tell = (call: () => unknown): void => guarded(call, this.#onError);
    const feedback = (document: AgentDocument, result: FeedbackMessage["result"]): Feedback => ({
      session: this,
      document,
      kind: result.case ?? "completion",
      id: result.value ?? 0,
    });
    const mirror = new Mirror(channel, {
      changed: (document) => tell(() => agent.onChange?.({ session: this, document })),
      rejected: (document, result) => tell(() => agent.onReject?.(feedback(document, result))),
      accepted: (document, range, result) =>
        tell(() =>
          agent.onAccept?.({
            ...feedback(document, result),
            range,
            text: document.slice(range.start, range.end),
          }),
        ),
      closed: (document) => {
        this.#mirrors.delete(channel.id);
        if (document) tell(() => agent.onClose?.({ session: this, document }));
      },
      reserve: (units) => {
        if (this.#documentUnits + units > (agent.maxDocumentUnits ?? 2 ** 26)) return false;
        this.#documentUnits += units;
        return true;
      },
    });
    this.#mirrors.set(channel.id, mirror);
  }
}

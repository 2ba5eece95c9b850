import type { Feedback as FeedbackMessage } from "../../gen/towline/v1/document_pb.js";
import { CompletionJob } from "../exchanges/completion/agent.js";
import { WorkQueue } from "../exchanges/completion/queue.js";
import type { OpenedChannel } from "../exchanges/custom.js";
import { serveDiffs } from "../exchanges/diffs/agent.js";
import { Mirror } from "../exchanges/document/mirror.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import { KINDS } from "../exchanges/kinds.js";
import { servePipe } from "../exchanges/pipe/agent.js";
import { ChannelStream, refuseKind, serveChannel } from "../exchanges/stream.js";
import { serveTask } from "../exchanges/task/agent.js";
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

/** Joins one session's channels to the agent's handlers. */
export class AgentSession implements EditorSession {
  readonly principal: string;
  readonly #agent: Agent;
  readonly #session: Session;
  readonly #onError: ErrorSink;
  readonly #mirrors = new Map<number, Mirror>();
  #queue: WorkQueue | undefined;
  #documentUnits = 0;

  constructor(agent: Agent, principal: string, session: Session) {
    this.#agent = agent;
    this.principal = principal;
    this.#session = session;
    this.#onError = agent.onError ?? console.error;
  }

  get documents(): AgentDocument[] {
    return [...this.#mirrors.values()].flatMap(({ current }) => current ?? []);
  }

  openChannel(kind: string, { signal }: { signal?: AbortSignal } = {}): OpenedChannel {
    signal?.throwIfAborted();
    return new ChannelStream(this.#session.open(kind), signal);
  }

  accept(channel: Channel): void {
    const { complete } = this.#agent;
    const serve = this.#service(channel.kind);
    if (serve) serveChannel(channel, serve, this.#onError);
    else if (channel.kind === KINDS.document) this.#mirror(channel);
    else if (channel.kind === KINDS.completion && complete) this.#complete(channel, complete);
    else refuseKind(channel);
  }

  #service(kind: string): ((stream: ChannelStream) => unknown) | undefined {
    const agent = this.#agent;
    const { channels = {}, task, diffs, pipes } = agent;
    const own = Object.hasOwn(channels, kind) ? channels[kind] : undefined;
    if (own) return (stream) => own(stream, this);
    if (kind === KINDS.pipe && pipes) return (stream) => servePipe(stream, pipes, this);
    if (kind === KINDS.diffs && diffs)
      return (stream) => serveDiffs(stream, diffs, this.principal, this.#onError);
    if (kind !== KINDS.task || !task) return undefined;
    return (stream) =>
      serveTask(stream, this.#session, (request) => task.call(agent, { ...request, session: this }));
  }

  #complete(channel: Channel, complete: NonNullable<Agent["complete"]>): void {
    this.#queue ??= new WorkQueue(this.#agent.concurrency ?? 16);
    new CompletionJob(channel, {
      queue: this.#queue,
      onError: this.#onError,
      mirror: (opening) => this.#mirrors.get(opening),
      produce: (request) => complete.call(this.#agent, { ...request, session: this }),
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

import type { Feedback as FeedbackMessage } from "../../gen/towline/v1/document_pb.js";
import { CompletionJob, type CompletionRequest, type Tokens } from "../exchanges/completion/agent.js";
import { COMPLETION_KIND } from "../exchanges/completion/editor.js";
import { WorkQueue } from "../exchanges/completion/queue.js";
import {
  type ChannelHandler,
  ChannelStream,
  type OpenedChannel,
  refuseKind,
  serveChannel,
} from "../exchanges/custom.js";
import type { Range } from "../exchanges/document/edits.js";
import { Mirror } from "../exchanges/document/mirror.js";
import { DOCUMENT_KIND } from "../exchanges/document/opening.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import type { Channel } from "../session/channel.js";
import type { Session } from "../session/session.js";

/** One editor's session, as handlers see it. The same object serves for as long as the session lives. */
export interface EditorSession {
  /** Whom `authenticate` said the editor belongs to. */
  readonly principal: string;
  /** The latest version of each open document. */
  readonly documents: readonly AgentDocument[];
  /** Opens a channel of your own kind, which the editor serves. */
  openChannel(kind: string, options?: { signal?: AbortSignal }): OpenedChannel;
}

export interface DocumentEvent {
  readonly session: EditorSession;
  readonly document: AgentDocument;
}

export interface Feedback extends DocumentEvent {
  /** Whether `id` is that of a completion request, or one that `suggest` returned. */
  readonly kind: "completion" | "suggestion";
  readonly id: number;
}

export interface Acceptance extends Feedback {
  /** The accepted text. `document` holds it, and its surroundings. */
  readonly text: string;
  /** Where it lies in `document`. */
  readonly range: Range;
}

/** What an agent does. Every part is optional. */
export interface Agent {
  /** Produces a completion, usually as an async generator of tokens. */
  complete?(request: CompletionRequest & { readonly session: EditorSession }): Tokens | Promise<Tokens>;
  /** Called with each version of a document, the first included. */
  onChange?(event: DocumentEvent): void | Promise<void>;
  /** Called with a document's last version when it closes, or when its session ends. */
  onClose?(event: DocumentEvent): void | Promise<void>;
  onAccept?(event: Acceptance): void | Promise<void>;
  onReject?(event: Feedback): void | Promise<void>;
  /** Serves channels of your own kinds. */
  readonly channels?: Readonly<Record<string, ChannelHandler<EditorSession>>>;
  /** How many completions of one session run at once. The rest wait in its priority queue. The default is 16. */
  readonly concurrency?: number;
  /** How much text one session's open documents may hold, in UTF-16 code units. The default is 64 Mi. */
  readonly maxDocumentUnits?: number;
  /** Hears of what handlers throw, other than a `TowlineError`. By default it is logged to the console. */
  readonly onError?: ErrorSink;
}

/** The kinds of channel that `agent` serves. */
export function kindsOf(agent: Agent): string[] {
  return [DOCUMENT_KIND, ...(agent.complete ? [COMPLETION_KIND] : []), ...Object.keys(agent.channels ?? {})];
}

/** Joins one session's channels to the agent's handlers. */
export class AgentSession implements EditorSession {
  readonly principal: string;
  readonly #agent: Agent;
  readonly #session: () => Session;
  readonly #onError: ErrorSink;
  readonly #mirrors = new Map<number, Mirror>();
  #queue: WorkQueue | undefined;
  #documentUnits = 0;

  constructor(agent: Agent, principal: string, session: () => Session) {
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
    return new ChannelStream(this.#session().open(kind), signal);
  }

  accept(channel: Channel): void {
    const { channels = {}, complete } = this.#agent;
    const handler = Object.hasOwn(channels, channel.kind) ? channels[channel.kind] : undefined;
    if (handler) serveChannel(channel, (stream) => handler(stream, this), this.#onError);
    else if (channel.kind === DOCUMENT_KIND) this.#mirror(channel);
    else if (channel.kind === COMPLETION_KIND && complete) this.#complete(channel, complete);
    else refuseKind(channel);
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

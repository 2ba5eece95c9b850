import type { CompletionRequest } from "../exchanges/completion/agent.js";
import type { ChannelHandler, OpenedChannel } from "../exchanges/custom.js";
import type { DiffLog } from "../exchanges/diffs/log.js";
import type { Range } from "../exchanges/document/edits.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import type { ErrorSink } from "../exchanges/faults.js";
import type { PipeService } from "../exchanges/pipe/agent.js";
import type { TaskRequest } from "../exchanges/task/agent.js";
import type { Tokens } from "../exchanges/tokens.js";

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
  /** Does a task. */
  task?(request: TaskRequest & { readonly session: EditorSession }): void | Promise<void>;
  /** Where the changes that editors apply are recorded. */
  readonly diffs?: DiffLog | undefined;
  /** The services that editors may open pipes to, by name. */
  readonly pipes?: Readonly<Record<string, PipeService<EditorSession>>>;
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
  /** Hears of what handlers throw, other than a `TowlineError`. By default it is logged, by a server without its message. */
  readonly onError?: ErrorSink;
}

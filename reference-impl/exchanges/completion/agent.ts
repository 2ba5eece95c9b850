import {
  CompletionRequestSchema,
  CompletionResponseSchema,
  Priority,
  type CompletionRequest as RequestMessage,
} from "../../../gen/towline/v1/completion_pb.js";
import type { Anchor, Chunks } from "../../../gen/towline/v1/text_pb.js";
import type { Channel } from "../../session/channel.js";
import { TowlineError } from "../../session/errors.js";
import { anchorAt, names } from "../document/anchor.js";
import { isValidRange, plainRange, type Range } from "../document/edits.js";
import type { Mirror } from "../document/mirror.js";
import type { AgentDocument, DocumentVersion } from "../document/version.js";
import { type ErrorSink, handlerFailure } from "../faults.js";
import { readMessage, sendMessage } from "../messages.js";
import { TokenSender, type Tokens } from "../tokens.js";
import { Waiter } from "../waiter.js";
import type { WorkQueue } from "./queue.js";

export interface CompletionRequest {
  /** Names the completion in the feedback that may follow. */
  readonly id: number;
  /** The version that the editor asked about. */
  readonly document: AgentDocument;
  /** The cursor: the start of `range`. */
  readonly offset: number;
  /** What the result replaces. It is empty unless the user had a selection. */
  readonly range: Range;
  /** Aborted when the editor cancels, closes the document or goes away. */
  readonly signal: AbortSignal;
  /** Makes the result replace another range, such as the word before the cursor. Call it before the first token. */
  replace(range: Range): void;
}

export interface CompletionService<Context> {
  readonly session: Context;
  readonly queue: WorkQueue;
  readonly onError: ErrorSink;
  /** Puts the work in its exchange's trace context, since it may start from another's call stack. */
  readonly bind?: ((work: () => Promise<void>) => () => Promise<void>) | undefined;
  mirror(opening: number): Mirror | undefined;
  produce(request: CompletionRequest & { readonly session: Context }): Tokens | Promise<Tokens>;
}

const MAKE_SIGNAL = Symbol("make signal");
const SIGNAL_PROPERTY: PropertyDescriptor = {
  enumerable: true,
  get(this: { [MAKE_SIGNAL](): AbortSignal }) {
    return this[MAKE_SIGNAL]();
  },
};

/**
 * Gives `request` a `signal` that is made on demand, since one costs a fifth of a short completion. The property
 * survives a spread, and all requests share its getter, which keeps them fast objects.
 */
function withSignal<T extends object>(
  request: T,
  make: () => AbortSignal,
): T & { readonly signal: AbortSignal } {
  (request as Record<symbol, unknown>)[MAKE_SIGNAL] = make;
  return Object.defineProperty(request, "signal", SIGNAL_PROPERTY) as T & { readonly signal: AbortSignal };
}

/** The agent's end of one completion channel. It follows the state table in spec/completions.md. */
export class CompletionJob<Context> {
  readonly #channel: Channel;
  readonly #service: CompletionService<Context>;
  readonly #waiter = new Waiter();
  #state: "opened" | "waiting" | "queued" | "running" = "opened";
  #mirror: Mirror | undefined;
  #watcher: (() => void) | undefined;
  #job: (() => Promise<void>) | undefined;
  #abort: AbortController | undefined;

  constructor(channel: Channel, service: CompletionService<Context>) {
    this.#channel = channel;
    this.#service = service;
    channel.observer = () => this.#observe();
  }

  #observe(): void {
    const channel = this.#channel;
    if (this.#state === "opened") {
      const request = readMessage(channel, CompletionRequestSchema);
      if (request?.anchor) this.#wait(request, request.anchor);
      else if (request || channel.finished)
        this.#end("invalid_argument", "a completion needs a request with an anchor");
    }
    while (channel.read());
    this.#waiter.wake();
    if (!channel.closed) return;
    if (this.#watcher) this.#mirror?.watchers.delete(this.#watcher);
    if (this.#job) this.#service.queue.remove(this.#job);
    if (channel.error) this.#abort?.abort(channel.error);
  }

  #wait(request: RequestMessage, anchor: Anchor): void {
    this.#state = "waiting";
    this.#mirror = this.#service.mirror(anchor.document);
    this.#watcher = () => this.#follow(request, anchor);
    this.#mirror?.watchers.add(this.#watcher);
    this.#watcher();
  }

  /** Looks at the mirror again (CMP-3 to CMP-7). */
  #follow({ priority }: RequestMessage, anchor: Anchor): void {
    const mirror = this.#mirror;
    const document = mirror?.current;
    if (this.#channel.closed) return;
    if (!mirror || mirror.closed) {
      this.#end("stale", "the document is not open");
    } else if (this.#state !== "running" && mirror.version > anchor.version) {
      this.#end("stale", `the document has moved on from version ${anchor.version}`);
    } else if (this.#state === "waiting" && document?.version === anchor.version) {
      const range = plainRange(anchor.range);
      if (!names(anchor, document)) {
        mirror.break();
        this.#end("stale", "the mirror does not match the editor's text");
      } else if (!isValidRange(document.rope, range)) {
        this.#end("invalid_argument", "the range is outside the text, or splits a surrogate pair");
      } else {
        this.#state = "queued";
        const work = (): Promise<void> => this.#run(document, range);
        this.#job = this.#service.bind?.(work) ?? work;
        this.#service.queue.add(this.#job, priority === Priority.BACKGROUND);
      }
    }
  }

  async #run(document: DocumentVersion, asked: Range): Promise<void> {
    const channel = this.#channel;
    if (channel.closed) return;
    this.#state = "running";
    let anchor: Anchor | undefined = anchorAt(document, asked);
    const send = (chunks?: Chunks): void => {
      sendMessage(channel, CompletionResponseSchema, {
        $typeName: "towline.v1.CompletionResponse",
        anchor,
        chunks,
      });
      anchor = undefined;
    };
    const replace = (range: Range): void => {
      if (!anchor || !isValidRange(document.rope, range)) {
        throw new TowlineError(
          "invalid_argument",
          "replace takes a range of the text, before the first token",
        );
      }
      anchor = anchorAt(document, range);
    };
    const writer = new TokenSender(channel, this.#waiter, send);
    try {
      const { session } = this.#service;
      const request = { id: channel.id, document, offset: asked.start, range: asked, replace, session };
      const tokens = await this.#service.produce(withSignal(request, () => this.#signal()));
      await writer.pump(tokens);
      writer.end();
      if (anchor) send();
      channel.end();
    } catch (thrown) {
      writer.flush();
      if (!channel.closed) channel.end(handlerFailure(thrown, this.#service.onError));
    }
  }

  #signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.#channel.error) this.#abort.abort(this.#channel.error);
    return this.#abort.signal;
  }

  #end(code: "stale" | "invalid_argument", reason: string): void {
    this.#channel.end(new TowlineError(code, reason));
  }
}

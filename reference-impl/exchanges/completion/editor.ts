import {
  CompletionRequestSchema,
  type CompletionResponse,
  CompletionResponseSchema,
  Priority,
} from "../../../gen/towline/v1/completion_pb.js";
import type { Anchor } from "../../../gen/towline/v1/text_pb.js";
import type { Channel } from "../../session/channel.js";
import { TowlineError } from "../../session/errors.js";
import { ChunkReader } from "../chunks.js";
import { anchorAt } from "../document/anchor.js";
import { plainRange, type Range } from "../document/edits.js";
import type { Opening } from "../document/opening.js";
import { AnchoredSuggestion, type Suggestion } from "../document/suggestion.js";
import type { ErrorSink } from "../faults.js";
import { KINDS } from "../kinds.js";
import { readMessage, sendMessage } from "../messages.js";

export interface CompleteOptions {
  /** Cancels the request, which then rejects at once with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called with each chunk as it arrives, for as long as the result is fresh. `range` is what the result replaces. */
  readonly onChunk?: (chunk: string, range: Range) => void;
  /** `background` lets other requests go first at the agent. */
  readonly priority?: "interactive" | "background";
}

/** The editor's end of one completion. It exists from the user's call, which may be before there is a session. */
export class Completion {
  /** Resolves to nothing if the result is stale or was given up. */
  readonly result: Promise<Suggestion | undefined>;
  settled = false;
  readonly #options: CompleteOptions;
  readonly #discarded: () => void;
  readonly #onError: ErrorSink;
  readonly #chunks = new ChunkReader();
  #resolve!: (suggestion: Suggestion | undefined) => void;
  #reject!: (error: unknown) => void;
  #channel: Channel | undefined;
  #anchor: Anchor | undefined;
  #text = "";

  /** `discarded` counts a stale result. */
  constructor(options: CompleteOptions, discarded: () => void, onError: ErrorSink) {
    this.#onError = onError;
    this.#options = options;
    this.#discarded = discarded;
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    options.signal?.addEventListener("abort", this.#aborted);
  }

  get started(): boolean {
    return this.#channel !== undefined;
  }

  /** Sends the request, for the opening's latest version. */
  start(opening: Opening, range: Range): void {
    const channel = opening.session.open(KINDS.completion);
    this.#channel = channel;
    const priority = this.#options.priority === "background" ? Priority.BACKGROUND : Priority.INTERACTIVE;
    const anchor = anchorAt(opening, range);
    sendMessage(channel, CompletionRequestSchema, {
      $typeName: "towline.v1.CompletionRequest",
      anchor,
      priority,
    });
    channel.finish();
    channel.observer = () => {
      try {
        this.#read(channel, opening);
      } catch (error) {
        this.fail(error);
      }
    };
  }

  /** Cancels the work, and resolves to nothing (CMP-15). */
  giveUp(): void {
    this.#channel?.cancel();
    if (this.#settle()) this.#resolve(undefined);
  }

  fail(error: unknown): void {
    this.#channel?.cancel();
    if (this.#settle()) this.#reject(error);
  }

  readonly #aborted = (): void => this.fail(this.#options.signal?.reason);

  #settle(): boolean {
    if (this.settled) return false;
    this.settled = true;
    this.#options.signal?.removeEventListener("abort", this.#aborted);
    return true;
  }

  /** Nobody will read the rest of a stale result, so the agent is spared the work. */
  #discard(): void {
    if (!this.settled) this.#discarded();
    this.giveUp();
  }

  #read(channel: Channel, opening: Opening): void {
    while (!this.settled) {
      const response = readMessage(channel, CompletionResponseSchema);
      if (!response) break;
      this.#show(response, opening);
    }
    if (this.settled || !channel.closed) return;
    const anchor = this.#anchor;
    if (channel.error?.code === "stale" && opening.error) throw opening.error;
    if (channel.error && channel.error.code !== "stale") throw channel.error;
    if (channel.error || (anchor && !opening.isFresh(anchor))) {
      this.#discard();
      return;
    }
    this.#settle();
    const { start, end } = plainRange(anchor?.range);
    const edits = [{ start, end, text: this.#text }];
    const result = { case: "completion", value: channel.id } as const;
    this.#resolve(
      anchor && new AnchoredSuggestion({ opening, anchor, edits, result, discarded: this.#discarded }),
    );
  }

  #show(response: CompletionResponse, opening: Opening): void {
    this.#anchor ??= response.anchor;
    const anchor = this.#anchor;
    if (!anchor) throw new TowlineError("invalid_argument", "the agent's first response has no anchor");
    const chunks = response.chunks ? this.#chunks.read(response.chunks) : [];
    this.#text += response.chunks?.text ?? "";
    if (this.#text.length > opening.session.terms.limits.maxMessageBytes)
      throw new TowlineError("resource_exhausted", "the completion is longer than max_message_bytes");
    const { onChunk } = this.#options;
    // With nothing to show yet, the live buffer is read only once, at the end.
    if (onChunk ? !opening.isFresh(anchor) : anchor.version !== opening.version) this.#discard();
    if (!onChunk) return;
    const range = plainRange(anchor.range);
    for (const chunk of chunks) {
      // The callback itself may have edited the buffer, or cancelled.
      if (anchor.version !== opening.version) this.#discard();
      if (this.settled) return;
      const shown: unknown = onChunk(chunk, range);
      if (shown instanceof Promise) shown.catch(this.#onError);
    }
  }
}

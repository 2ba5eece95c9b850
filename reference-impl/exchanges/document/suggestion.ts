import { type Feedback, Verdict } from "../../../gen/towline/v1/document_pb.js";
import type { Anchor } from "../../../gen/towline/v1/text_pb.js";
import { cover, type Edit, isValidRange, type Range } from "./edits.js";
import type { Opening } from "./opening.js";

/** Edits that the agent proposes, tied to the text that they were computed for. */
export interface Suggestion {
  readonly edits: readonly Edit[];
  /** The new text of all the edits, joined. A completion has one edit. */
  readonly text: string;
  /** The part of the buffer that the edits cover. */
  readonly range: Range;
  /** Whether the buffer is still exactly the text that the edits were computed for. */
  readonly fresh: boolean;
  /** Applies the edits and tells the agent. Returns false, and leaves the buffer alone, if they are no longer fresh. */
  accept(): boolean;
  /** Tells the agent that the user turned it down. */
  reject(): void;
}

export interface SuggestionOptions {
  readonly opening: Opening;
  readonly anchor: Anchor;
  readonly edits: readonly Edit[];
  readonly result: Feedback["result"];
  /** Counts a stale result. */
  readonly discarded: () => void;
}

export class AnchoredSuggestion implements Suggestion {
  readonly edits: readonly Edit[];
  readonly text: string;
  readonly range: Range;
  readonly #options: SuggestionOptions;
  #decided = false;

  constructor(options: SuggestionOptions) {
    this.#options = options;
    this.edits = options.edits;
    this.text = options.edits.reduce((joined, { text }) => joined + text, "");
    this.range = cover(options.edits);
  }

  get fresh(): boolean {
    return !this.#decided && this.#options.opening.isFresh(this.#options.anchor);
  }

  readonly accept = (): boolean => {
    const { opening, anchor, edits, result, discarded } = this.#options;
    const { fresh, range } = this;
    if (!fresh && !this.#decided) discarded();
    this.#decided = true;
    if (!fresh) return false;
    opening.buffer.applyEdits(edits);
    opening.verify();
    // Measured from the far end, because the editor may have changed the new text's line endings or indentation.
    const now = { start: range.start, end: opening.rope.length - (anchor.length - range.end) };
    const placed = isValidRange(opening.rope, now) ? now : { start: 0, end: opening.rope.length };
    opening.feedback({ result, verdict: Verdict.ACCEPTED, range: placed });
    return true;
  };

  readonly reject = (): void => {
    if (this.fresh)
      this.#options.opening.feedback({ result: this.#options.result, verdict: Verdict.REJECTED });
    this.#decided = true;
  };
}

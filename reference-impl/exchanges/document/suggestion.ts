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

export function createSuggestion({
  opening,
  anchor,
  edits,
  result,
  discarded,
}: SuggestionOptions): Suggestion {
  const range = cover(edits);
  let decided = false;
  const isFresh = (): boolean => !decided && opening.isFresh(anchor);
  return {
    edits,
    range,
    text: edits.map(({ text }) => text).join(""),
    get fresh() {
      return isFresh();
    },
    accept() {
      if (decided) return false;
      const fresh = isFresh();
      decided = true;
      if (!fresh) {
        discarded();
        return false;
      }
      opening.buffer.applyEdits(edits);
      opening.verify();
      // Measured from the far end, because the editor may have changed the new text's line endings or indentation.
      const now = { start: range.start, end: opening.rope.length - (anchor.length - range.end) };
      const placed = isValidRange(opening.rope, now) ? now : { start: 0, end: opening.rope.length };
      opening.feedback({ result, verdict: Verdict.ACCEPTED, range: placed });
      return true;
    },
    reject() {
      if (isFresh()) opening.feedback({ result, verdict: Verdict.REJECTED });
      decided = true;
    },
  };
}

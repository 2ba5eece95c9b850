import type { Rope } from "./rope.js";

/** A stretch of a text, in UTF-16 code units. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** Replaces a stretch of a text. In a list, edits ascend, do not overlap, and all refer to the text before any. */
export interface Edit extends Range {
  readonly text: string;
}

export function isValidRange(rope: Rope, { start, end }: Range): boolean {
  if (
    !(Number.isInteger(start) && Number.isInteger(end) && 0 <= start && start <= end && end <= rope.length)
  ) {
    return false;
  }
  return !rope.splitsPair(start) && (end === start || !rope.splitsPair(end));
}

export function areValidEdits(rope: Rope, edits: readonly Edit[]): boolean {
  return edits.every((edit, i) => isValidRange(rope, edit) && edit.start >= (edits[i - 1]?.end ?? 0));
}

/** The text after `edits`, or nothing if they are not valid or would join two lone surrogates into a pair (TXT-3). */
export function applyEdits(rope: Rope, edits: readonly Edit[]): Rope | undefined {
  if (!areValidEdits(rope, edits)) return undefined;
  let result = rope;
  for (const { start, end, text } of edits.toReversed()) {
    result = result.replace(start, end, text);
    if (result.splitsPair(start) || (text !== "" && result.splitsPair(start + text.length))) return undefined;
  }
  return result;
}

/** The smallest range that covers all of `ranges`. */
export function cover(ranges: readonly Range[]): Range {
  const start = ranges.reduce((least, range) => Math.min(least, range.start), ranges[0]?.start ?? 0);
  return { start, end: ranges.reduce((most, range) => Math.max(most, range.end), start) };
}

/** A range from the wire as plain data. An absent one is empty, at 0. */
export function plainRange(range: Range | undefined): Range {
  return { start: range?.start ?? 0, end: range?.end ?? 0 };
}

import { crc32 } from "node:zlib";
import type { Terms } from "../peer/wire.js";
import type { Step } from "../schedules/schedule.js";
import { Inconclusive } from "../watch.js";

export interface Range {
  readonly start: number;
  readonly end: number;
}

export interface Edit extends Range {
  readonly text: string;
}

/** An anchor without its range. */
export interface Stamp {
  readonly document: number;
  readonly version: number;
  readonly length: number;
  readonly crc32: number;
}

/** Every document starts with what a careless codec, normaliser or line reader would change. */
export const FIRST_TEXT = "\ufeffa = 1\r\nb = '😀'\u2028c = 𝒳e\u0301";

/** A text past 64 KiB, where a CRC might be cut short or skipped, and a message limit that has room for it. */
export const LONG_TEXT = {
  piece: "// é😀 line\n".repeat(1500),
  pieces: 4,
  maxMessageBytes: 1 << 18,
} as const;

/** A subject may settle on a smaller message limit, and then the check can judge nothing. */
export function needRoomForLongText({ limits }: Terms): void {
  if (limits.maxMessageBytes < LONG_TEXT.maxMessageBytes) {
    throw new Inconclusive();
  }
}

export function stampOf(document: number, version: number, text: string): Stamp {
  return { document, version, length: text.length, crc32: crc32(Buffer.from(text)) };
}

export function applyEdits(text: string, edits: readonly Edit[]): string {
  return edits.reduceRight((now, edit) => now.slice(0, edit.start) + edit.text + now.slice(edit.end), text);
}

export function areValid(text: string, edits: readonly Range[]): boolean {
  const offsets = edits.flatMap(({ start, end }) => [start, end]);
  return offsets.every(
    (offset, index) =>
      offset >= (offsets[index - 1] ?? 0) && offset <= text.length && text.slice(0, offset).isWellFormed(),
  );
}

/** The stretch of `text` that a step means. */
export function rangeOf(text: string, { at = 0, remove = 0 }: Pick<Step, "at" | "remove">): Range {
  const points = [...text];
  const first = at % (points.length + 1);
  const offset = (count: number) => points.slice(0, count).join("").length;
  return { start: offset(first), end: offset(first + remove) };
}

/**
 * The oracle's copy of an editor's buffer. It makes only edits that give a text that the buffer has
 * never had. Otherwise an editor that joins or skips edits could rightly call an old anchor fresh.
 */
export class ModelBuffer {
  text = FIRST_TEXT;
  /** Rises whenever the anchors made so far go stale. */
  epoch = 0;
  readonly #past = new Set([this.text]);

  /** Carries out an `edit`, `shift` or `swap` step, and gives the edit that it made. */
  perform(step: Pick<Step, "do" | "at" | "remove" | "text">): Edit {
    const mark = String.fromCharCode(0x4e00 + this.epoch);
    let edit = { ...rangeOf(this.text, step), text: step.text?.join("") ?? "" };
    if (step.do === "shift") {
      edit = { start: 0, end: 0, text: "// one\n// two\n" };
    } else if (step.do === "swap") {
      const range = rangeOf(this.text, { remove: 1 });
      edit = { ...range, text: mark.repeat(range.end) };
    }
    while (this.#past.has(applyEdits(this.text, [edit]))) {
      edit = { ...edit, text: edit.text + mark };
    }
    this.apply([edit]);
    return edit;
  }

  apply(edits: readonly Edit[]): void {
    this.text = applyEdits(this.text, edits);
    this.#past.add(this.text);
    this.epoch++;
  }
}

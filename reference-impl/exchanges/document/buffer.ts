import type { Edit } from "./edits.js";

/** What Towline needs of an editor's buffer. Offsets count UTF-16 code units. */
export interface EditorBuffer {
  readonly uri: string;
  readonly languageId?: string;
  /** The text as it is now. */
  getText(): string;
  /** Applies all of the edits before it returns, and tells the `onChange` listeners as for any other edit. */
  applyEdits(edits: readonly Edit[]): void;
  /** Calls `listener` after each change, in order, with edits that refer to the text before it. Returns a way to stop. */
  onChange(listener: (edits: readonly Edit[]) => void): () => void;
}

/** A buffer that is just a string, for scripts, tests and editors that have no buffer of their own. */
export class TextBuffer implements EditorBuffer {
  readonly uri: string;
  readonly languageId: string;
  readonly #listeners = new Set<(edits: readonly Edit[]) => void>();
  /** Changes that some listener has yet to hear of. A listener may make one, and the rest must hear of it second. */
  readonly #untold: (readonly Edit[])[] = [];
  #text: string;

  constructor(uri: string, text = "", languageId = "") {
    this.uri = uri;
    this.languageId = languageId;
    this.#text = text;
  }

  getText(): string {
    return this.#text;
  }

  applyEdits(edits: readonly Edit[]): void {
    let text = "";
    let offset = 0;
    for (const edit of edits) {
      if (!(offset <= edit.start && edit.start <= edit.end && edit.end <= this.#text.length)) {
        throw new RangeError(
          `the edit from ${edit.start} to ${edit.end} is out of order or outside the text`,
        );
      }
      text += this.#text.slice(offset, edit.start) + edit.text;
      offset = edit.end;
    }
    this.#text = text + this.#text.slice(offset);
    if (this.#untold.push(edits) === 1) this.#tell();
  }

  /** Replaces the text from `start` to `end`. */
  replace(start: number, end: number, text: string): void {
    this.applyEdits([{ start, end, text }]);
  }

  onChange(listener: (edits: readonly Edit[]) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Tells every listener, even if one throws, and then throws that. */
  #tell(): void {
    const errors: unknown[] = [];
    for (const edits of this.#untold) {
      for (const listener of this.#listeners) {
        try {
          listener(edits);
        } catch (error) {
          errors.push(error);
        }
      }
    }
    this.#untold.length = 0;
    if (errors.length > 0) throw errors[0];
  }
}

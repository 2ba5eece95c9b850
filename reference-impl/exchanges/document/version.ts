import { DocumentResponseSchema } from "../../../gen/towline/v1/document_pb.js";
import type { Channel } from "../../session/channel.js";
import { TowlineError } from "../../session/errors.js";
import { sendMessage } from "../messages.js";
import { anchorAt, type Revision } from "./anchor.js";
import { type Diagnostic, SEVERITIES } from "./diagnostic.js";
import { areValidEdits, cover, type Edit, isValidRange } from "./edits.js";
import type { Rope } from "./rope.js";

/** One version of a document, as the agent sees it. It never changes, so work on it is safe however long it takes. */
export interface AgentDocument {
  readonly uri: string;
  readonly languageId: string;
  readonly version: number;
  /** In UTF-16 code units, as all offsets are. */
  readonly length: number;
  /** The whole text. For a large document, `slice` is cheaper. */
  readonly text: string;
  slice(start?: number, end?: number): string;
  /**
   * Proposes edits to this version. The editor drops them if its text has moved on. Returns the suggestion's id, or
   * nothing if the document is closed or the editor is not keeping up.
   */
  suggest(edits: readonly Edit[]): number | undefined;
  /** Replaces the findings that the editor shows. Returns false where `suggest` would return nothing. */
  diagnose(diagnostics: readonly Diagnostic[]): boolean;
}

/** What all versions of one opening share. */
export interface Source {
  readonly channel: Channel;
  readonly uri: string;
  readonly languageId: string;
  /** How many suggestions have been sent. */
  suggestions: number;
}

export class DocumentVersion implements AgentDocument, Revision {
  readonly uri: string;
  readonly languageId: string;
  readonly version: number;
  readonly rope: Rope;
  readonly #source: Source;
  #text: string | undefined;

  constructor(source: Source, version: number, rope: Rope) {
    this.#source = source;
    this.uri = source.uri;
    this.languageId = source.languageId;
    this.version = version;
    this.rope = rope;
  }

  get opening(): number {
    return this.#source.channel.id;
  }

  get length(): number {
    return this.rope.length;
  }

  get text(): string {
    this.#text ??= this.rope.slice();
    return this.#text;
  }

  slice(start?: number, end?: number): string {
    return this.rope.slice(start, end);
  }

  suggest(edits: readonly Edit[]): number | undefined {
    if (!areValidEdits(this.rope, edits)) {
      throw new TowlineError(
        "invalid_argument",
        "edits have to ascend, lie in the text, and split no surrogate pair",
      );
    }
    const { channel } = this.#source;
    if (channel.closed || !channel.writable) return undefined;
    const id = ++this.#source.suggestions;
    const value = { id, anchor: anchorAt(this, cover(edits)), edits: [...edits] };
    sendMessage(channel, DocumentResponseSchema, { body: { case: "suggestion", value } });
    return id;
  }

  diagnose(diagnostics: readonly Diagnostic[]): boolean {
    if (!diagnostics.every((diagnostic) => isValidRange(this.rope, diagnostic))) {
      throw new TowlineError(
        "invalid_argument",
        "a diagnostic has to lie in the text, and split no surrogate pair",
      );
    }
    const { channel } = this.#source;
    if (channel.closed || !channel.writable) return false;
    const items = diagnostics.map(({ start, end, severity, message }) => ({
      range: { start, end },
      severity: SEVERITIES[severity],
      message,
    }));
    const value = { anchor: anchorAt(this, cover(diagnostics)), items };
    sendMessage(channel, DocumentResponseSchema, { body: { case: "diagnostics", value } });
    return true;
  }
}

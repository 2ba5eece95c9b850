import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  DocumentRequestSchema,
  type DocumentResponse,
  DocumentResponseSchema,
  type FeedbackSchema,
} from "../../../gen/towline/v1/document_pb.js";
import type { Anchor } from "../../../gen/towline/v1/text_pb.js";
import type { Channel } from "../../session/channel.js";
import { MAX_ENTRIES } from "../../session/entries.js";
import { asTowlineError, TowlineError } from "../../session/errors.js";
import type { Session } from "../../session/session.js";
import { KINDS } from "../kinds.js";
import { readMessage, sendMessage } from "../messages.js";
import { names, type Revision } from "./anchor.js";
import type { EditorBuffer } from "./buffer.js";
import { applyEdits, type Edit, isValidRange, plainRange } from "./edits.js";
import { Rope } from "./rope.js";

export type Pushed = Extract<DocumentResponse["body"], { case: "suggestion" | "diagnostics" }>;

/**
 * The editor's end of one document channel. It keeps a rope of what it has reported, so it can tell when the live
 * buffer has moved without a word, and repair the mirror before asking anything of it.
 */
export class Opening implements Revision {
  readonly session: Session;
  readonly buffer: EditorBuffer;
  version = 0;
  rope = Rope.of("");
  readonly #channel: Channel;
  #snapshotVersion = 0;
  /** A `resync` that waits for the backlog to leave, so that a flood of them queues one snapshot and not one each. */
  #resyncVersion = 0;
  /** The buffer's text when it was last seen to equal the rope. Comparing a string with itself is free. */
  #verified: string | undefined;

  constructor(session: Session, buffer: EditorBuffer, pushed: (body: Pushed) => void) {
    this.session = session;
    this.buffer = buffer;
    const text = buffer.getText();
    const channel = session.open(KINDS.document, { standing: true });
    this.#channel = channel;
    channel.observer = () => {
      for (let next = this.#read(); next; next = this.#read()) {
        const { body } = next;
        if (body.case === "resync") this.#resync(body.value.version);
        else if (body.case) pushed(body);
      }
      if (this.#resyncVersion > 0) this.#resync(this.#resyncVersion);
    };
    this.#snapshot(text);
  }

  get opening(): number {
    return this.#channel.id;
  }

  get open(): boolean {
    return !this.#channel.closed && !this.#channel.finished;
  }

  /** Why it is not open, if it was not closed on purpose. */
  get error(): TowlineError | undefined {
    return this.#channel.error;
  }

  /**
   * Whether the latest version is a snapshot of the live buffer. It may have been taken after an edit that we have yet
   * to hear of, by a listener that heard first.
   */
  get ahead(): boolean {
    return this.open && this.version === this.#snapshotVersion && this.buffer.getText() === this.#verified;
  }

  /** Reports a change of the buffer (DOC-2). Edits that the wire cannot express become a snapshot. */
  change(edits: readonly Edit[]): void {
    if (!this.open || edits.length === 0) return;
    const ordered = edits.length > 1 ? edits.toSorted((a, b) => a.start - b.start || a.end - b.end) : edits;
    const rope = applyEdits(this.rope, ordered);
    this.#verified = undefined;
    if (!rope || edits.length >= MAX_ENTRIES / 2) {
      this.#snapshot(this.buffer.getText());
      return;
    }
    const baseVersion = this.version++;
    this.rope = rope;
    const wire = ordered.map(({ start, end, text }) => ({ start, end, text }));
    this.#send({ case: "change", value: { baseVersion, edits: wire, length: rope.length } });
  }

  /** Makes sure that the latest version is the live buffer, with a snapshot if need be (ANC-5). */
  verify(): void {
    const text = this.buffer.getText();
    if (text === this.#verified || this.rope.equals(text)) this.#verified = text;
    else this.#snapshot(text);
  }

  /** Whether the anchor is fresh at this very moment (ANC-2, ANC-3). */
  isFresh(anchor: Anchor | undefined): anchor is Anchor {
    if (!this.open || anchor?.version !== this.version) return false;
    this.verify();
    return names(anchor, this) && isValidRange(this.rope, plainRange(anchor.range));
  }

  feedback(value: MessageInitShape<typeof FeedbackSchema>): void {
    if (this.open) this.#send({ case: "feedback", value });
  }

  close(): void {
    // A backlog is of no use to anyone now, and a cancel drops it.
    if (this.#channel.writable) this.#channel.finish();
    else this.#channel.cancel();
  }

  #read(): DocumentResponse | undefined {
    return readMessage(this.#channel, DocumentResponseSchema);
  }

  #resync(version: number): void {
    if (!this.open || this.#snapshotVersion > version) return;
    this.#resyncVersion = this.#channel.writable ? 0 : Math.min(version, this.version);
    if (this.#resyncVersion > 0) return;
    try {
      this.#snapshot(this.buffer.getText());
    } catch (error) {
      this.#channel.cancel(asTowlineError(error, "internal"));
    }
  }

  #snapshot(text: string): void {
    this.rope = Rope.of(text);
    this.#verified = text;
    this.#snapshotVersion = ++this.version;
    const { uri, languageId } = this.buffer;
    const first = this.version === 1 ? { uri, languageId } : {};
    this.#send({ case: "snapshot", value: { ...first, version: this.version, text } });
  }

  /** A text that is over the limit closes the opening, and never throws into the editor's own change event. */
  #send(body: MessageInitShape<typeof DocumentRequestSchema>["body"]): void {
    try {
      sendMessage(this.#channel, DocumentRequestSchema, { body });
    } catch (cause) {
      const { code, message } = asTowlineError(cause, "invalid_argument");
      this.#channel.cancel(
        new TowlineError(code, `${this.buffer.uri} cannot be sent: ${message}`, { cause }),
      );
    }
  }
}

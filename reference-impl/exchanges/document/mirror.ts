import {
  type Change,
  type DocumentRequest,
  DocumentRequestSchema,
  DocumentResponseSchema,
  type Feedback,
  type Snapshot,
  Verdict,
} from "../../../gen/towline/v1/document_pb.js";
import type { Channel } from "../../session/channel.js";
import { TowlineError } from "../../session/errors.js";
import { readMessage, sendMessage } from "../messages.js";
import { applyEdits, isValidRange, plainRange, type Range } from "./edits.js";
import { Rope } from "./rope.js";
import { DocumentVersion, type Source } from "./version.js";

/** How much deleted text a mirror may keep alive, beyond as much as it holds. */
const WASTE_UNITS = 2048;

/** What the agent's application hears of a document. None of these may throw. */
export interface MirrorListener {
  changed(document: DocumentVersion): void;
  accepted(document: DocumentVersion, range: Range, result: Feedback["result"]): void;
  rejected(document: DocumentVersion, result: Feedback["result"]): void;
  closed(last: DocumentVersion | undefined): void;
  /** Asked before the text grows by `units`, and told when it shrinks. False refuses the document (DOC-8). */
  reserve(units: number): boolean;
}

/** The agent's end of one document channel: its copy of the editor's text. */
export class Mirror {
  /** The text, while the mirror is in step. */
  current: DocumentVersion | undefined;
  /** The highest version that the editor is known to have reached. */
  version = 0;
  /** Called whenever the mirror moves or closes. */
  readonly watchers = new Set<() => void>();
  readonly #channel: Channel;
  readonly #listener: MirrorListener;
  #source: Source | undefined;
  #last: DocumentVersion | undefined;
  #closeReported = false;
  /** What it has reserved for its text and its names. */
  #reservedUnits = 0;
  /** The length of all the strings that the rope was cut from. A slice keeps the whole of its string alive. */
  #cutFromUnits = 0;

  constructor(channel: Channel, listener: MirrorListener) {
    this.#channel = channel;
    this.#listener = listener;
    channel.observer = () => this.#read();
  }

  get closed(): boolean {
    return this.#channel.closed;
  }

  /** The mirror is not the editor's text. It is out of use until a snapshot comes (DOC-4, CMP-5). */
  break(): void {
    if (!this.current) return;
    this.current = undefined;
    sendMessage(this.#channel, DocumentResponseSchema, {
      body: { case: "resync", value: { version: this.version } },
    });
  }

  #read(): void {
    const channel = this.#channel;
    // An editor that does not read what we send gets nothing more read, or our queue would grow without end.
    while (channel.writable || this.current) {
      const message = readMessage(channel, DocumentRequestSchema);
      if (!message) break;
      this.#handle(message);
    }
    if (channel.finished && channel.inflow.count === 0) channel.end();
    if (channel.closed && !this.#closeReported) {
      this.#closeReported = true;
      this.current = undefined;
      this.#listener.reserve(-this.#reservedUnits);
      this.#listener.closed(this.#last);
    }
    for (const watcher of this.watchers) watcher();
  }

  #handle({ body }: DocumentRequest): void {
    if (body.case === "snapshot") this.#snapshot(body.value);
    else if (body.case && !this.#source) this.#refuse(`a ${body.case} came before the first snapshot`);
    else if (body.case === "change") this.#change(body.value);
    else if (body.case === "feedback") this.#feedback(body.value);
  }

  #snapshot({ uri, languageId, version, text }: Snapshot): void {
    if (version <= this.version) {
      this.#refuse(`a snapshot has version ${version}, which is not above ${this.version}`);
      return;
    }
    this.#source ??= { channel: this.#channel, uri, languageId, suggestions: 0 };
    this.version = version;
    this.#restart(text);
  }

  #restart(text: string): void {
    this.#cutFromUnits = text.length;
    this.#advance(Rope.of(text));
  }

  #change({ baseVersion, edits, length }: Change): void {
    const rope = this.current?.version === baseVersion ? applyEdits(this.current.rope, edits) : undefined;
    this.version = Math.min(Math.max(this.version, baseVersion + 1), 2 ** 32 - 1);
    for (const { text } of edits) this.#cutFromUnits += text.length;
    if (rope?.length !== length) this.break();
    else if (this.#cutFromUnits > 2 * length + WASTE_UNITS) this.#restart(structuredClone(rope.slice()));
    else this.#advance(rope);
  }

  #advance(rope: Rope): void {
    const source = this.#source as Source;
    const units = rope.length + source.uri.length + source.languageId.length;
    if (!this.#listener.reserve(units - this.#reservedUnits)) {
      this.#channel.end(
        new TowlineError("resource_exhausted", "the open documents hold more text than is allowed"),
      );
      return;
    }
    this.#reservedUnits = units;
    this.current = new DocumentVersion(source, this.version, rope);
    this.#last = this.current;
    this.#listener.changed(this.current);
  }

  #feedback({ verdict, range, result }: Feedback): void {
    if (!this.current) return;
    const placed = plainRange(range);
    if (verdict === Verdict.REJECTED) this.#listener.rejected(this.current, result);
    if (verdict === Verdict.ACCEPTED && isValidRange(this.current.rope, placed)) {
      this.#listener.accepted(this.current, placed, result);
    }
  }

  #refuse(reason: string): void {
    this.#channel.end(new TowlineError("invalid_argument", reason));
  }
}

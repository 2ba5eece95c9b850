import {
  type Change,
  DocumentRequestSchema,
  DocumentResponseSchema,
  type Feedback,
} from "../../gen/towline/v1/document_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import { quote, Violation, type Watch } from "../watch.js";
import { applyEdits, areValid, type Stamp, stampOf } from "./text.js";

/** The peer's mirror of one opening of a document in a client under test. */
export class Mirror {
  uri = "";
  text = "";
  /** Of the latest snapshot or change, fitting or not. */
  version = 0;
  snapshotVersion = 0;
  broken = false;
  /** Whether the buffer has been changed behind the client's back since the mirror last agreed with it. */
  drifted = false;
  /** Each feedback, with the text that the mirror had when it came. */
  readonly feedback: { readonly value: Feedback; readonly text: string }[] = [];

  constructor(readonly channel: PeerChannel) {
    channel.onMessage = (bytes) => this.#take(bytes);
    for (const bytes of channel.messages) {
      this.#take(bytes);
    }
  }

  get stamp(): Stamp {
    return stampOf(this.channel.id, this.version, this.text);
  }

  resync(): void {
    this.channel.send(DocumentResponseSchema, { body: { case: "resync", value: { version: this.version } } });
  }

  /** Sends `resync`, and waits for the snapshot that has to answer it. */
  async refresh(watch: Watch): Promise<void> {
    const { version } = this;
    this.resync();
    await watch.until("DOC-5", "a snapshot in answer to resync", () => this.snapshotVersion > version);
  }

  #take(bytes: Uint8Array): void {
    const { body } = this.channel.read(DocumentRequestSchema, bytes);
    if (body.case === "snapshot") {
      const { uri, version, text } = body.value;
      if (version <= this.version) {
        throw new Violation("DOC-1", `a snapshot above version ${this.version}`, `version ${version}`);
      }
      this.uri ||= uri;
      this.text = text;
      this.version = version;
      this.snapshotVersion = version;
      this.broken = false;
    } else if (body.case !== undefined && this.version === 0) {
      throw new Violation("DOC-1", "a snapshot first", body.case);
    } else if (body.case === "change") {
      this.#change(body.value);
    } else if (body.case === "feedback") {
      this.feedback.push({ value: body.value, text: this.text });
    }
  }

  #change({ baseVersion, edits, length }: Change): void {
    if (baseVersion !== this.version) {
      throw new Violation("DOC-2", `a change to version ${this.version}`, `one to version ${baseVersion}`);
    }
    this.version++;
    const text = applyEdits(this.text, edits);
    if (!this.broken && areValid(this.text, edits) && text.length === length) {
      this.text = text;
    } else if (this.drifted) {
      this.broken = true;
    } else {
      const seen = `${quote(edits.map((edit) => [edit.start, edit.end, edit.text]))} and length ${length}`;
      const splits = edits.some(({ start, end }) =>
        [start, end].some((at) => !this.text.slice(0, at).isWellFormed()),
      );
      throw new Violation(splits ? "TXT-3" : "DOC-2", `a change that fits ${quote(this.text)}`, seen);
    }
  }
}

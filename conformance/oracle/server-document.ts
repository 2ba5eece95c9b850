import { CompletionRequestSchema, type Priority } from "../../gen/towline/v1/completion_pb.js";
import { DocumentRequestSchema, DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import { expectEqual, Violation } from "../watch.js";
import type { ServerSession } from "./server-session.js";
import { type Edit, FIRST_TEXT, ModelBuffer, type Range, type Stamp, stampOf } from "./text.js";

export interface RequestOptions {
  readonly priority?: Priority;
  /** Whether `finish` follows the request, as it usually does. */
  readonly finish?: boolean;
}

/** One file that the peer, as an editor, shows to a server under test, through all its openings. */
export class ServerDocument {
  readonly buffer = new ModelBuffer();
  readonly #session: ServerSession;
  #channel: PeerChannel;
  #version = 0;
  #snapshotVersion = 0;
  #resync: "unwanted" | "due" | "came" = "unwanted";

  constructor(
    session: ServerSession,
    readonly uri: string,
    text = FIRST_TEXT,
  ) {
    this.buffer.text = text;
    this.#session = session;
    this.#channel = this.#open();
  }

  /** The current opening. */
  get channel(): PeerChannel {
    return this.#channel;
  }

  /** Names the live buffer at the latest version. */
  get stamp(): Stamp {
    return stampOf(this.#channel.id, this.#version, this.buffer.text);
  }

  /** Reports edits that have been made to the buffer, as one change. */
  report(...edits: Edit[]): void {
    const value = { baseVersion: this.#version++, edits, length: this.buffer.text.length };
    this.#channel.send(DocumentRequestSchema, { body: { case: "change", value } });
  }

  /** Makes edits, and reports them. */
  edit(...edits: Edit[]): void {
    this.buffer.apply(edits);
    this.report(...edits);
  }

  request(stamp: Stamp, range: Range, { priority, finish = true }: RequestOptions = {}): PeerChannel {
    const channel = this.#session.peer.open("completion");
    channel.send(CompletionRequestSchema, { anchor: { ...stamp, range }, priority });
    if (finish) {
      channel.finish();
    }
    return channel;
  }

  /**
   * A barrier that needs no script and starts no work: a request whose range is past the end is
   * refused only by a mirror that agrees with its anchor (CMP-6). Any other calls it stale.
   */
  async probe(): Promise<void> {
    const { watch, stage } = this.#session;
    const beyond = this.buffer.text.length + 1;
    const channel = this.request(this.stamp, { start: beyond, end: beyond });
    const code = await watch.until("SES-5", "an end to a request for the latest version", () => channel.code);
    if (code === "STALE") {
      throw new Violation(
        "DOC-3",
        `a mirror that equals version ${this.#version}`,
        "a request for it ended as STALE",
      );
    }
    expectEqual("CMP-6", "the end of a request whose range is past the text", code, "INVALID_ARGUMENT");
    stage.tally.count("mirrored");
  }

  /** Runs `provoke`, which shows the server that its mirror is wrong, and repairs the mirror when asked. */
  async disagree(rule: string, provoke: () => Promise<void> | void): Promise<void> {
    this.#resync = "due";
    await provoke();
    await this.#session.watch.until(rule, "resync", () => this.#resync === "came");
    this.#resync = "unwanted";
    this.#snapshot(this.#channel);
  }

  async close(): Promise<void> {
    const channel = this.#channel;
    channel.finish();
    this.buffer.epoch++;
    const code = await this.#session.watch.until(
      "DOC-7",
      "an end to a finished document",
      () => channel.code,
    );
    expectEqual("DOC-7", "the end of a finished document", code, "OK");
  }

  /** The new opening has the same text and version as the old one ended with. */
  async reopen(): Promise<void> {
    await this.close();
    this.#version--;
    this.#channel = this.#open();
  }

  #open(): PeerChannel {
    const channel = this.#session.peer.open("document");
    channel.onMessage = (bytes) => {
      const { body } = channel.read(DocumentResponseSchema, bytes);
      if (body.case === "resync" && body.value.version >= this.#snapshotVersion) {
        if (this.#resync === "unwanted") {
          throw new Violation(
            "DOC-3",
            "a mirror that stays in step",
            `resync at version ${body.value.version}`,
          );
        }
        this.#resync = "came";
      }
    };
    this.#snapshot(channel);
    return channel;
  }

  #snapshot(channel: PeerChannel): void {
    this.#snapshotVersion = ++this.#version;
    const value = { uri: this.uri, version: this.#version, text: this.buffer.text };
    channel.send(DocumentRequestSchema, { body: { case: "snapshot", value } });
  }
}

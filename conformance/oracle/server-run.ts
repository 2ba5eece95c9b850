import type { Stopped } from "../../gen/towline/conformance/v1/server_pb.js";
import { CompletionResponseSchema } from "../../gen/towline/v1/completion_pb.js";
import type { Chunks } from "../../gen/towline/v1/text_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import { expectEqual, quote, Violation } from "../watch.js";
import { type Action, ChunkStream, GATE, scriptLine } from "./server-scripts.js";
import { areValid, type Stamp } from "./text.js";

/** One scripted request to a server under test: a gate before each chunk, and last the document's text. */
export class ServerRun {
  readonly name: string;
  /** The line that carries the script. */
  readonly line: string;
  readonly gates: number;
  /** The gates that the runner has opened, and that the run has come to. */
  released = 0;
  reached = 0;
  stopped: Stopped | undefined;
  channel: PeerChannel | undefined;
  /** The rule by which it must never start, if there is one. */
  forbiddenBy: string | undefined;
  readonly #stream = new ChunkStream("CMP-12");
  readonly #chunks: readonly string[];
  #expected = "";

  constructor(
    uri: string,
    readonly id: string,
    chunks: readonly string[],
    readonly fails: boolean,
  ) {
    const says = chunks.flatMap((value): Action[] => [GATE, { case: "say", value }]);
    const last: Action = fails ? { case: "fail", value: "scripted" } : { case: "echo", value: {} };
    this.name = `${uri}#${id}`;
    this.line = scriptLine(id, [...says, last]);
    this.gates = chunks.length;
    this.#chunks = chunks;
  }

  /** The text that has arrived. */
  get text(): string {
    return this.#stream.text;
  }

  get complete(): boolean {
    return this.text === this.#expected;
  }

  /** Judges the responses on `channel`, whose request named `stamp`, which stands for `document`. */
  follow(channel: PeerChannel, stamp: Stamp, document: string): void {
    this.channel = channel;
    this.#expected = this.#chunks.join("") + (this.fails ? "" : document);
    channel.onMessage = (bytes) => {
      const { anchor, chunks } = channel.read(CompletionResponseSchema, bytes);
      if (this.forbiddenBy) {
        throw new Violation(this.forbiddenBy, "no result for this request", quote(chunks?.text ?? ""));
      }
      if (channel.messages.length === 1) {
        if (!anchor || !areValid(document, anchor.range ? [anchor.range] : [])) {
          throw new Violation(
            "CMP-11",
            "an anchor with a valid range in the first response",
            quote(anchor?.range),
          );
        }
        const { version, length, crc32 } = anchor;
        expectEqual(
          "ANC-1",
          "the result's anchor",
          { document: anchor.document, version, length, crc32 },
          stamp,
        );
      }
      if (chunks?.text) {
        this.#takeChunks(chunks);
      }
    };
  }

  takeGated(): void {
    if (this.forbiddenBy) {
      throw new Violation(this.forbiddenBy, "this request never to start", "its script ran");
    }
    if (++this.reached > Math.min(this.gates, this.released + 1)) {
      throw new Violation("SES-6", "each request to run once", "its script ran again");
    }
  }

  #takeChunks(chunks: Chunks): void {
    this.#stream.take(chunks);
    if (!this.#expected.startsWith(this.text)) {
      const said = this.#chunks.join("");
      throw this.text.startsWith(said) && !this.fails
        ? new Violation(
            "CMP-7",
            `the text ${quote(this.#expected.slice(said.length))}`,
            quote(this.text.slice(said.length)),
          )
        : new Violation("CHN-10", `the chunks of ${quote(said)}, in order and once`, quote(this.text));
    }
  }
}

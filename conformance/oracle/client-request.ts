import { Outcome, type Settled } from "../../gen/towline/conformance/v1/client_pb.js";
import { CompletionResponseSchema } from "../../gen/towline/v1/completion_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import { expectEqual, quote, Violation } from "../watch.js";
import type { ModelBuffer, Range, Stamp } from "./text.js";

/** What the peer answers a request with. */
export interface Answer {
  readonly channel: PeerChannel;
  readonly anchor: Stamp & { readonly range: Range };
  readonly chunks: readonly string[];
  /** Whether the anchor was stale from the start. */
  readonly forged: boolean;
  /** Whether the channel ends with an error. */
  readonly fails: boolean;
}

/**
 * One request of a client under test. Only text that left the peer after an edit or a cancel was
 * done must stay unseen. Text that was already on its way may have won the race.
 */
export class ClientRequest {
  settled: Settled | undefined;
  answer: Answer | undefined;
  /** Whether the user cancelled it, and whether the client had cause to (CMP-15) or lost a race. */
  cancelled = false;
  mayBeDropped = false;
  readonly #buffer: ModelBuffer;
  readonly #epoch: number;
  #produced = 0;
  #sent = "";
  #shown = "";
  /** How much of what was sent may be shown, and the rule that forbids the rest. */
  #showable = 0;
  #ban: { rule: string; since: string } | undefined;

  constructor(
    readonly id: number,
    buffer: ModelBuffer,
  ) {
    this.#buffer = buffer;
    this.#epoch = buffer.epoch;
  }

  get fresh(): boolean {
    return this.#epoch === this.#buffer.epoch && !this.answer?.forged;
  }

  get running(): boolean {
    return this.answer !== undefined && !this.answer.channel.status;
  }

  /** Sends the next `count` chunks in one response. */
  produce(count: number): void {
    const chunks = this.answer?.chunks.slice(this.#produced, this.#produced + count) ?? [];
    if (!this.answer || !this.running || chunks.length === 0) {
      return;
    }
    const text = chunks.join("");
    this.answer.channel.send(CompletionResponseSchema, {
      anchor: this.#produced === 0 ? this.answer.anchor : undefined,
      chunks: {
        first: this.#produced,
        text,
        lengths: chunks.length > 1 ? chunks.map((one) => one.length) : [],
      },
    });
    this.#produced += chunks.length;
    this.#sent += text;
    this.#noteBan();
    if (!this.#ban) {
      this.#showable = this.#sent.length;
    }
  }

  /** Sends the rest, as if it had been on its way whatever has happened since, and ends the channel. */
  finish(code = this.answer?.fails ? Code.INTERNAL : Code.OK): void {
    this.produce(1);
    this.produce(Number.POSITIVE_INFINITY);
    this.#noteBan();
    this.answer?.channel.end(code);
  }

  takeShown(text: string): void {
    this.#expectOpen(`the chunk ${quote(text)}`);
    this.#shown += text;
    if (!this.#sent.startsWith(this.#shown)) {
      throw new Violation(
        "CHN-10",
        `the chunks of ${quote(this.#sent)}, in order and once`,
        quote(this.#shown),
      );
    }
    if (this.#ban && this.#shown.length > this.#showable) {
      throw new Violation(this.#ban.rule, `nothing shown that was sent ${this.#ban.since}`, quote(text));
    }
  }

  takeSettled(settled: Settled): void {
    this.#expectOpen("a second end");
    this.settled = settled;
    if (settled.outcome !== Outcome.RESULT) {
      return;
    }
    const seen = `the result ${quote(settled.text)}`;
    if (this.#ban) {
      throw new Violation(this.#ban.rule, `no result from a channel that ended ${this.#ban.since}`, seen);
    }
    const code = this.answer?.channel.code;
    if (code !== "OK") {
      throw new Violation(
        "CMP-14",
        `no result from a channel that ${code ? `ended with ${code}` : "is open"}`,
        seen,
      );
    }
    expectEqual("CHN-10", "the result", settled.text, this.#sent);
  }

  #expectOpen(seen: string): void {
    if (this.settled) {
      throw new Violation(this.cancelled ? "CAN-1" : "CHN-10", "nothing after a request has settled", seen);
    }
  }

  #noteBan(): void {
    if (this.cancelled) {
      this.#ban ??= { rule: "CAN-1", since: "after the cancel" };
    } else if (!this.fresh) {
      this.#ban ??= { rule: "ANC-2", since: "when its anchor was stale" };
    }
  }
}

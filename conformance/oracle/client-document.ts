import { CompletionRequestSchema } from "../../gen/towline/v1/completion_pb.js";
import { Verdict } from "../../gen/towline/v1/document_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import type { Step } from "../schedules/schedule.js";
import { expectEqual, Inconclusive, Violation } from "../watch.js";
import { type ClientSession, numbers } from "./client-session.js";
import { Mirror } from "./mirror.js";
import { applyEdits, type Edit, ModelBuffer, type Stamp, stampOf } from "./text.js";

/** A result that reached the application, and that the user may accept. */
export interface Offer {
  /** The adapter's numbers for the opening and the request, which is 0 for a suggestion. */
  readonly opening: number;
  readonly request: number;
  readonly result: { readonly case: "completion" | "suggestion"; readonly value: number };
  readonly edits: readonly Edit[];
  /** The buffer's epoch and the version for which it was computed. */
  readonly epoch: number;
  readonly version: number;
}

/** A text that the mirror and the buffer both had. */
export interface Agreement {
  readonly stamp: Stamp;
  readonly text: string;
  readonly epoch: number;
}

/** One file in a client under test, through all its openings. */
export class ClientDocument {
  readonly buffer = new ModelBuffer();
  /** Oldest first. The latest is current if its epoch is the buffer's. */
  readonly agreements: Agreement[] = [];
  /** The adapter's number for the current opening. */
  opening = 0;
  readonly #session: ClientSession;
  readonly #uri: string;
  /** The adapter keeps the buffer of a closed opening as it was. */
  readonly #closedTexts = new Map<number, string>();
  #mirror: Mirror | undefined;

  constructor(session: ClientSession, index: number) {
    this.#session = session;
    this.#uri = `file:///project/${index}.txt`;
  }

  get mirror(): Mirror {
    if (!this.#mirror) {
      throw new Error("the document is not open");
    }
    return this.#mirror;
  }

  async open(): Promise<void> {
    const { peer, watch, ask } = this.#session;
    const earlier = peer.accepted("document").length;
    this.opening = ++numbers.opening;
    await ask({ case: "open", value: { document: this.opening, uri: this.#uri, text: this.buffer.text } });
    const channel = await watch.until(
      "SES-11",
      "a document channel",
      () => peer.accepted("document")[earlier],
    );
    const mirror = new Mirror(channel);
    this.#mirror = mirror;
    await watch.until("DOC-1", "a snapshot", () => mirror.version > 0);
    expectEqual("DOC-1", "the snapshot's URI", mirror.uri, this.#uri);
    this.#agree("TXT-2", "the snapshot");
  }

  /** Also a barrier: the mirror has had all that the client sent on this opening. */
  async close(): Promise<void> {
    const { peer, watch, ask } = this.#session;
    const { channel } = this.mirror;
    await ask({ case: "close", value: { document: this.opening } });
    this.buffer.epoch++;
    this.#closedTexts.set(this.opening, this.buffer.text);
    await watch.until("DOC-7", "finish or a cancel", () => channel.finished || peer.cancels.has(channel.id));
    channel.end(channel.finished ? Code.OK : Code.CANCELLED);
  }

  async edit(step: Step): Promise<void> {
    const silent = step.do !== "edit";
    this.mirror.drifted ||= silent;
    const edit = this.buffer.perform(step);
    await this.#session.ask({ case: "edit", value: { document: this.opening, edit, silent } });
  }

  /**
   * Reads a request as a server would (CMP-3 to CMP-5). It gives the request's anchor, or nothing if
   * the request is rightly stale. `resync` is held back until now, as a network might, so that no
   * snapshot can race with a step.
   */
  async admit(channel: PeerChannel, offset: number): Promise<Stamp | undefined> {
    const { watch } = this.#session;
    const { mirror, buffer } = this;
    const bytes = await watch.until("SES-11", "the completion request", () => channel.messages[0]);
    const { anchor } = channel.read(CompletionRequestSchema, bytes);
    const live = stampOf(mirror.channel.id, anchor?.version ?? 0, buffer.text);
    const { document, version, length, crc32, range } = anchor ?? {};
    expectEqual("CMP-1", "the request's anchor", { document, version, length, crc32 }, live);
    expectEqual("TXT-1", "the request's range", [range?.start ?? 0, range?.end ?? 0], [offset, offset]);
    await watch.until(
      "DOC-2",
      `version ${live.version} of the document`,
      () => mirror.version >= live.version,
    );

    if (mirror.version === live.version && mirror.drifted && (mirror.broken || mirror.text !== buffer.text)) {
      await mirror.refresh(watch);
    }
    if (mirror.version === live.version) {
      this.#agree("DOC-2", "the mirror at the request's version");
      return live;
    }
    if (mirror.snapshotVersion <= live.version) {
      throw new Violation("CMP-1", `a request for version ${mirror.version}`, `one for ${live.version}`);
    }
    this.#agree("DOC-5", "the snapshot");
    return undefined;
  }

  /** Has the user accept a result, and says whether it was applied. */
  async accept(offer: Offer): Promise<boolean> {
    const { watch, ask } = this.#session;
    const { mirror, buffer } = this;
    const { text } = await ask({
      case: "accept",
      value: { document: offer.opening, request: offer.request },
    });
    if (offer.epoch !== buffer.epoch) {
      const before = offer.opening === this.opening ? buffer.text : this.#closedTexts.get(offer.opening);
      expectEqual("ANC-3", "the buffer, after a stale result was accepted,", text, before);
      return false;
    }
    const expected = applyEdits(buffer.text, offer.edits);
    if (text === buffer.text && text !== expected) {
      await this.excuseDrop(offer.version, "a fresh result to be applied", "the buffer unchanged");
    }
    expectEqual("ANC-6", "the buffer, after a fresh result was accepted,", text, expected);
    buffer.apply(offer.edits);

    const feedback = await watch.until(
      "DOC-9",
      `feedback on ${offer.result.case} ${offer.result.value}`,
      () =>
        mirror.feedback.find(
          ({ value: { result } }) => result.case === offer.result.case && result.value === offer.result.value,
        ),
    );
    expectEqual("DOC-9", "the verdict", Verdict[feedback.value.verdict], "ACCEPTED");
    expectEqual("DOC-9", "the mirror when the feedback comes", feedback.text, expected);
    const [only, other] = offer.edits;
    if (only && !other) {
      const { start = 0, end = 0 } = feedback.value.range ?? {};
      expectEqual("DOC-9", "the feedback's range", [start, end], [only.start, only.start + only.text.length]);
    }
    this.#agree("DOC-9", "the mirror");
    return true;
  }

  /** A fresh result was dropped. That is legal only if the client made it stale by a snapshot (DOC-1). */
  async excuseDrop(version: number, expected: string, seen: string): Promise<never> {
    await this.close();
    throw this.mirror.snapshotVersion > version ? new Inconclusive() : new Violation("ANC-4", expected, seen);
  }

  #agree(rule: string, what: string): void {
    const { mirror, buffer } = this;
    expectEqual(rule, what, mirror.text, buffer.text);
    mirror.drifted = false;
    this.agreements.push({ stamp: mirror.stamp, text: buffer.text, epoch: buffer.epoch });
  }
}

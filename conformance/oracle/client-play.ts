import { Outcome, type Suggested } from "../../gen/towline/conformance/v1/client_pb.js";
import { DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import type { AdapterEvent } from "../adapter/adapter.js";
import { carrierOf } from "../peer/routes.js";
import type { Schedule, Step, Twist } from "../schedules/schedule.js";
import { expectEqual, HarnessError, Inconclusive, quote, Violation } from "../watch.js";
import { ClientDocument, type Offer } from "./client-document.js";
import { ClientRequest } from "./client-request.js";
import { type ClientSession, numbers, withClient } from "./client-session.js";
import type { ClientStage, Outcomes } from "./play.js";
import { type Edit, rangeOf, type Stamp } from "./text.js";

/** What a schedule's document number stands for. */
interface Slot {
  readonly document: ClientDocument;
  /** The latest request, and what it would offer the user. */
  latest?: { readonly request: ClientRequest; readonly offer: Offer };
  offer?: Offer;
}

/** Plays a schedule against a client, on a session of its own. */
export function playClient(stage: ClientStage, schedule: Schedule): Promise<Outcomes> {
  const { route, tight, fragments } = schedule;
  return withClient(stage, { pin: route && carrierOf(route), tight, fragments }, async (session) => {
    const play = new ClientPlay(session);
    await play.run(schedule.steps);
    await play.drain();
    return play.outcomes;
  });
}

/** Drives a client through steps, answers it as an agent, and judges what its application gets. */
export class ClientPlay {
  readonly outcomes: Outcomes = new Map();
  readonly #session: ClientSession;
  readonly #slots = new Map<number, Slot>();
  readonly #requests = new Map<number, ClientRequest>();
  /** The suggestions sent, by their last edit's text, which is unique. */
  readonly #suggestions = new Map<string, { edits: readonly Edit[]; fresh: boolean; reports: number }>();

  constructor(session: ClientSession) {
    this.#session = session;
    session.onReport = (event) => this.#take(event);
  }

  async run(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      const slot = await this.slot(step.document);
      if (step.fault) {
        this.#session.peer.faults.arm(step.fault);
      }
      await this.#perform(slot, step);
    }
  }

  /** Ends what is running. A last completion shows that each document still works, and flushes what came before. */
  async drain(): Promise<void> {
    for (const [index, slot] of this.#slots) {
      await this.#finish(slot);
      await this.#complete(slot, { do: "complete", document: index, text: ["end"] });
      await this.#finish(slot);
      this.outcomes.set(`document ${index}`, slot.document.mirror.text);
    }
    await this.#session.peer.acknowledged();
  }

  async slot(index: number): Promise<Slot> {
    let slot = this.#slots.get(index);
    if (!slot) {
      slot = { document: new ClientDocument(this.#session, index) };
      this.#slots.set(index, slot);
      await slot.document.open();
    }
    return slot;
  }

  async #perform(slot: Slot, step: Step): Promise<void> {
    switch (step.do) {
      case "edit":
      case "shift":
      case "swap":
        return slot.document.edit(step);
      case "reopen":
        await slot.document.close();
        return slot.document.open();
      case "complete":
        return this.#complete(slot, step);
      case "produce":
        return slot.latest?.request.produce(1);
      case "finish":
        return this.#finish(slot);
      case "cancel":
        return this.#cancel(slot);
      case "race":
        return this.#finish(slot, true);
      case "accept":
        return this.#accept(slot);
      case "suggest":
        return this.#suggest(slot, step);
    }
  }

  async #complete(slot: Slot, step: Step): Promise<void> {
    const { peer, watch, ask } = this.#session;
    const { document } = slot;
    const { buffer, opening } = document;
    const request = new ClientRequest(++numbers.request, buffer);
    const range = rangeOf(buffer.text, step);
    const earlier = peer.accepted("completion").length;
    this.#requests.set(request.id, request);
    if (slot.latest) {
      slot.latest.request.mayBeDropped = true;
    }
    await ask({ case: "complete", value: { request: request.id, document: opening, offset: range.end } });
    const arrived = () => peer.accepted("completion")[earlier];
    await watch.until("SES-11", "a completion channel", () => arrived() ?? request.settled);
    await watch.until("SES-11", "the completion request", () => arrived()?.messages[0] ?? request.settled);
    const channel = arrived();
    if (!channel || request.settled) {
      // Having found that the buffer drifted, a client may give the request up before it has left.
      throw document.mirror.drifted
        ? new Inconclusive()
        : new Violation(
            "ANC-4",
            "a request that waits for its answer",
            `it settled: ${quote(request.settled?.text)}`,
          );
    }
    const stamp = await document.admit(channel, range.end);
    await this.#finish(slot);
    slot.latest = undefined;
    if (!stamp) {
      channel.end(Code.STALE);
      await watch.until("CHN-10", "a request that ended as STALE to settle", () => request.settled);
      return;
    }
    const wanted = step.text?.length ? step.text : ["a"];
    // A result that changes nothing might rightly leave the version as it is.
    const chunks = wanted.join("") === buffer.text.slice(range.start, range.end) ? [...wanted, "a"] : wanted;
    const anchor = { ...forge(stamp, step.twist), range };
    request.answer = {
      channel,
      anchor,
      chunks,
      forged: !!step.twist?.startsWith("wrong-"),
      fails: step.twist === "fails",
    };
    const edits = [{ ...range, text: chunks.join("") }];
    const result = { case: "completion", value: channel.id } as const;
    const offer = {
      opening,
      request: request.id,
      result,
      edits,
      epoch: buffer.epoch,
      version: stamp.version,
    };
    slot.latest = { request, offer };
  }

  /** With `race`, the user cancels while the end is on its way, and either may win. */
  async #finish(slot: Slot, race = false): Promise<void> {
    const { watch, stage, ask } = this.#session;
    if (!slot.latest?.request.running) {
      return;
    }
    const { request, offer } = slot.latest;
    request.finish();
    if (race) {
      request.mayBeDropped = true;
      await ask({ case: "cancel", value: { request: request.id } });
    }
    const { outcome, text } = await watch.until(
      "SES-5",
      "a request that has ended to settle",
      () => request.settled,
    );
    if (request.mayBeDropped) {
      return;
    }
    if (!request.fresh) {
      stage.tally.count("stale");
    } else if (request.answer?.fails) {
      this.#record(request, Outcome[outcome]);
    } else if (outcome === Outcome.RESULT) {
      stage.tally.count("delivered");
      this.#record(request, text);
      slot.offer = offer;
    } else {
      const seen = outcome === Outcome.ERROR ? `the error ${quote(text)}` : "no result";
      await slot.document.excuseDrop(offer.version, "a fresh result to be delivered", seen);
    }
  }

  async #cancel(slot: Slot): Promise<void> {
    const { peer, watch, stage, ask } = this.#session;
    const request = slot.latest?.request;
    if (!request?.answer) {
      return;
    }
    const { id } = request.answer.channel;
    // A client that has discarded a stale result has nothing left to cancel.
    const live = request.running && request.fresh && !request.settled;
    await ask({ case: "cancel", value: { request: request.id } });
    if (!request.running) {
      // Whether a late cancel withdraws a result that was delivered is the client's own affair.
      slot.offer = undefined;
      return;
    }
    request.cancelled = true;
    request.produce(1);
    const { outcome } = await watch.until(
      "CAN-1",
      "a cancelled request to settle by itself",
      () => request.settled,
    );
    if (live) {
      await watch.until("CAN-2", `a cancel of channel ${id}`, () => peer.cancels.has(id));
      stage.tally.count("cancelled");
      this.#record(request, Outcome[outcome]);
    }
    // The agent may win the race or lose it. Take turns.
    request.finish(id % 4 === 1 ? Code.OK : Code.CANCELLED);
  }

  async #accept(slot: Slot): Promise<void> {
    const { offer } = slot;
    slot.offer = undefined;
    if (offer && !(await slot.document.accept(offer))) {
      this.#session.stage.tally.count("stale");
    }
  }

  async #suggest(slot: Slot, step: Step): Promise<void> {
    const { watch, stage } = this.#session;
    const { agreements, buffer, mirror, opening } = slot.document;
    const basis = agreements.findLast(({ epoch }) => step.twist !== "outdated" || epoch !== buffer.epoch);
    if (!basis || !stage.exchanges.includes("suggestion")) {
      return;
    }
    const id = this.#suggestions.size + 1;
    const range = { start: rangeOf(basis.text, step).start, end: basis.text.length };
    const edits = [
      { ...rangeOf(basis.text, step), text: step.text?.join("") ?? "" },
      { start: range.end, end: range.end, text: `/*${id}*/` },
    ];
    const suggestion = { edits, fresh: basis.epoch === buffer.epoch, reports: 0 };
    this.#suggestions.set(`/*${id}*/`, suggestion);
    const value = { id, anchor: { ...basis.stamp, range }, edits };
    mirror.channel.send(DocumentResponseSchema, { body: { case: "suggestion", value } });
    if (suggestion.fresh) {
      const { version } = basis.stamp;
      const over = () => suggestion.reports > 0 || mirror.snapshotVersion > version;
      await watch.until("ANC-4", "a fresh suggestion to be delivered", over);
      if (suggestion.reports === 0) {
        throw new Inconclusive();
      }
      slot.offer = {
        opening,
        request: 0,
        result: { case: "suggestion", value: id },
        edits,
        epoch: basis.epoch,
        version,
      };
    }
    stage.tally.count(suggestion.fresh ? "delivered" : "stale");
  }

  #record(request: ClientRequest, outcome: string): void {
    this.outcomes.set(`request ${[...this.#requests.keys()].indexOf(request.id) + 1}`, outcome);
  }

  #take(event: AdapterEvent): void {
    if (event.case === "shown") {
      this.#request(event.value.request)?.takeShown(event.value.text);
    } else if (event.case === "settled") {
      this.#request(event.value.request)?.takeSettled(event.value);
    } else if (event.case === "suggested") {
      this.#takeSuggested(event.value);
    }
  }

  /** The requests of an earlier session may still settle, and are of no interest. */
  #request(id: number): ClientRequest | undefined {
    if (id === 0 || id > numbers.request) {
      throw new HarnessError(`The adapter reported on request ${id}, which was never made`);
    }
    return this.#requests.get(id);
  }

  #takeSuggested(report: Suggested): void {
    const edits = report.edits.map(({ start, end, text }) => ({ start, end, text }));
    const suggestion = this.#suggestions.get(edits.at(-1)?.text ?? "");
    if (!suggestion || ++suggestion.reports > 1) {
      throw new Violation("CHN-10", "each suggestion as it was sent, once", quote(edits));
    }
    if (!suggestion.fresh) {
      throw new Violation("ANC-2", "a stale suggestion to be discarded", quote(edits));
    }
    expectEqual("CHN-10", "the suggestion", edits, suggestion.edits);
  }
}

/** The wrong values are far off, so that no later edit or opening can make them right. */
function forge(stamp: Stamp, twist: Twist | undefined): Stamp {
  return {
    document: stamp.document + (twist === "wrong-document" ? 1000 : 0),
    version: stamp.version + (twist === "wrong-version" ? 1000 : 0),
    length: stamp.length + (twist === "wrong-length" ? 1000 : 0),
    crc32: (stamp.crc32 ^ (twist === "wrong-crc" ? 1 : 0)) >>> 0,
  };
}

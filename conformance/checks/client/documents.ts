import { Outcome } from "../../../gen/towline/conformance/v1/client_pb.js";
import { DocumentResponseSchema } from "../../../gen/towline/v1/document_pb.js";
import { ClientPlay } from "../../oracle/client-play.js";
import { numbers } from "../../oracle/client-session.js";
import { type Edit, FIRST_TEXT } from "../../oracle/text.js";
import { expectEqual, quote, Violation } from "../../watch.js";
import { blame, expectRefusal } from "../barriers.js";
import { pendingCompletion } from "./channels.js";
import { COMPLETIONS, onSession, steps } from "./on-session.js";

/** The cursor is behind an astral character, where code units and code points differ. */
const COMPLETE = { do: "complete", at: 16, text: ["one\r\n", "two 😀", "three"] } as const;

const conversation = onSession(
  {
    id: "conversation",
    summary: "With no fault, a document is mirrored, and a completion is asked for, delivered and accepted",
    rules: [
      ...["VER-1", "SEC-2", "SEC-7", "CHN-1", "CHN-2", "CHN-5", "CHN-6", "CHN-10", "TXT-1", "TXT-2"],
      ...["DOC-1", "DOC-2", "DOC-5", "DOC-9", "ANC-4", "CMP-1", "CMP-14"],
    ],
    needs: COMPLETIONS,
  },
  async (session) => {
    const play = new ClientPlay(session);
    await play.run(steps(COMPLETE, "produce", "finish", "accept", { do: "edit", at: 3, text: ["é"] }));
    await play.run(steps({ ...COMPLETE, twist: "fails" }, "finish"));
    const { mirror } = (await play.slot(0)).document;
    await mirror.refresh(session.watch);
    await play.drain();
  },
  { fragments: true },
);

const staleResults = onSession(
  {
    id: "stale-results",
    summary:
      "No result is applied after a reopening, or shown after a change that the client was not told of",
    rules: ["ANC-2", "ANC-3"],
    needs: COMPLETIONS,
  },
  (session) =>
    new ClientPlay(session).run(steps(COMPLETE, "finish", "reopen", "accept", COMPLETE, "shift", "finish")),
);

const staleAtEnd = onSession(
  {
    id: "stale-at-end",
    summary: "A result that goes stale between its last chunk and its end is not delivered",
    rules: ["ANC-2"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const play = new ClientPlay(session);
    for (const change of ["edit", "shift"] as const) {
      await play.run(steps({ do: "complete", text: ["whole"] }, "produce"));
      await expectRefusal(session);
      await play.run(steps({ do: change, text: ["a"] }, "finish"));
    }
  },
);

const badRanges = onSession(
  {
    id: "bad-ranges",
    summary: "A result whose range is outside the text, or inside a surrogate pair, is stale",
    rules: ["ANC-2"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const play = new ClientPlay(session);
    for (const end of [FIRST_TEXT.length + 1, FIRST_TEXT.indexOf("😀") + 1]) {
      const { request } = await pendingCompletion(session, play);
      const { answer } = request;
      request.answer = answer && {
        ...answer,
        anchor: { ...answer.anchor, range: { start: 0, end } },
        forged: true,
      };
      await play.run(steps("finish"));
    }
  },
);

const liveResync = onSession(
  {
    id: "live-resync",
    summary: "A resync is answered with the live buffer, even after a change that the client was not told of",
    rules: ["DOC-5"],
    needs: { exchanges: ["document"] },
  },
  async (session) => {
    const { document } = await new ClientPlay(session).slot(0);
    const { mirror, buffer } = document;
    await expectRefusal(session);
    await document.edit({ do: "shift", document: 0 });
    await mirror.refresh(session.watch);
    expectEqual("DOC-5", "the snapshot", mirror.text, buffer.text);
  },
);

const halfPairs = onSession(
  {
    id: "half-pairs",
    summary: "An edit inside a surrogate pair is widened, and the halves travel as U+FFFD",
    rules: ["TXT-3", "TXT-4"],
    needs: { exchanges: [...COMPLETIONS.exchanges, "surrogates"] },
  },
  async (session) => {
    const play = new ClientPlay(session);
    const { buffer, opening } = (await play.slot(0)).document;
    const middle = buffer.text.indexOf("😀") + 1;
    await session.ask({
      case: "edit",
      value: { document: opening, edit: { start: middle, end: middle, text: "x" } },
    });
    buffer.apply([{ start: middle - 1, end: middle + 1, text: "\ufffdx\ufffd" }]);
    await blame("TXT-4", "an edit inside a surrogate pair", ["CMP-1", "DOC-2"], () => play.drain());
  },
);

/** Each lies in a text whose offsets 13 and 15 are the two ends of a surrogate pair. */
const BAD_EDITS: Record<string, readonly Edit[]> = {
  "reach outside the anchor's range": [{ start: 2, end: 17, text: "outside" }],
  overlap: [
    { start: 1, end: 4, text: "over" },
    { start: 3, end: 5, text: "lap" },
  ],
  "end before they start": [{ start: 5, end: 4, text: "backwards" }],
  "split a surrogate pair": [{ start: 14, end: 14, text: "split" }],
};

const badEdits = onSession(
  {
    id: "bad-edits",
    summary: "A suggestion with edits that are not valid is discarded, and a sound one is applied whole",
    rules: ["ANC-6"],
    needs: { exchanges: ["document", "suggestion"] },
  },
  async (session) => {
    const play = new ClientPlay(session);
    const { mirror, buffer } = (await play.slot(0)).document;
    const flaws = Object.entries(BAD_EDITS);
    const { onReport } = session;
    session.onReport = (event) => {
      const text = event.case === "suggested" ? event.value.edits[0]?.text : undefined;
      const [flaw, edits] = flaws.find(([, [first]]) => first?.text === text) ?? [];
      if (flaw) {
        throw new Violation("ANC-6", `a suggestion whose edits ${flaw} to be discarded`, quote(edits));
      }
      onReport(event);
    };
    for (const [index, [, edits]] of flaws.entries()) {
      const value = { id: 100 + index, anchor: { ...mirror.stamp, range: { end: 16 } }, edits: [...edits] };
      mirror.channel.send(DocumentResponseSchema, { body: { case: "suggestion", value } });
    }
    await play.run(steps({ do: "suggest", at: 1, remove: 1, text: ["sound"] }, "accept"));
    // Both edits are then inserts at one offset, which keep their order.
    await play.run(steps({ do: "suggest", at: [...buffer.text].length, text: ["first"] }, "accept"));
  },
);

const quietDiscard = onSession(
  {
    id: "quiet-discard",
    summary: "A stale result is no error for the application",
    rules: ["ANC-5"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { play, request } = await pendingCompletion(session);
    await play.run(steps({ do: "edit", text: ["a"] }, "finish"));
    if (request.settled?.outcome === Outcome.ERROR) {
      throw new Violation("ANC-5", "a stale result to be dropped quietly", quote(request.settled.text));
    }
  },
);

const superseding = onSession(
  {
    id: "superseding",
    summary: "A newer request cancels the document's running completion",
    rules: ["CMP-15"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { peer, watch, ask } = session;
    const { play, channel } = await pendingCompletion(session);
    const { opening } = (await play.slot(0)).document;
    await ask({ case: "complete", value: { request: ++numbers.request, document: opening } });
    await watch.until("CMP-15", "a cancel of the older request", () => peer.cancels.has(channel.id));
  },
);

const cancelSignal = onSession(
  {
    id: "cancel-signal",
    summary: "A cancel settles the request at once, and is repeated until the channel ends",
    rules: ["CAN-1", "CAN-2"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { peer, watch, ask } = session;
    const { request, channel } = await pendingCompletion(session);
    let cancels = 0;
    peer.hears = (batch) => {
      cancels += batch.cancels.includes(channel.id) ? 1 : 0;
      return batch;
    };
    await ask({ case: "cancel", value: { request: request.id } });
    request.cancelled = true;
    request.produce(1);
    await watch.until("CAN-1", "a cancelled request to settle by itself", () => request.settled);
    await watch.until("CAN-2", `a cancel of channel ${channel.id}, again and again`, () => cancels > 2);
  },
);

export const documentChecks = [
  conversation,
  staleResults,
  staleAtEnd,
  badRanges,
  liveResync,
  halfPairs,
  badEdits,
  quietDiscard,
  superseding,
  cancelSignal,
];

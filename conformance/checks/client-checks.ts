import { Code } from "../../gen/towline/v1/status_pb.js";
import { ClientPlay } from "../oracle/client-play.js";
import { withClient } from "../oracle/client-session.js";
import type { ClientStage } from "../oracle/play.js";
import { batchOf } from "../peer/wire.js";
import type { Step } from "../schedules/schedule.js";
import { type Check, fixed } from "./check.js";
import { clientProperties } from "./properties.js";
import { expectRefusal, sessionChecks } from "./session-rules.js";

const exchanges = ["document", "completion"];

const CONVERSATION: readonly Step[] = [
  { do: "complete", document: 0, text: ["one\r\n", "two 😀", "three"] },
  { do: "produce", document: 0 },
  { do: "finish", document: 0 },
  { do: "accept", document: 0 },
];

const carrierChoice = fixed<ClientStage>(
  {
    id: "carrier-choice",
    summary: "Given no setting, the client finds the best carrier that works",
    rules: ["CAR-13", "CAR-14"],
    everywhere: true,
  },
  (stage) =>
    withClient(stage, {}, async (session) => {
      const [best] = stage.carriers;
      await expectRefusal(session, "CAR-14");
      await session.watch.until("CAR-13", `${best} as the downlink`, () =>
        session.host.carried.has(best ?? "poll"),
      );
      await expectRefusal(session, "CAR-14");
    }),
);

const offeredCarriers = fixed<ClientStage>(
  {
    id: "offered-carriers",
    summary: "The client attaches only the carriers that the server offers",
    rules: ["CAR-17"],
    needs: { carriers: ["poll"] },
  },
  (stage) => withClient(stage, { offered: ["poll"] }, expectRefusal),
);

const credit = fixed<ClientStage>(
  {
    id: "credit",
    summary:
      "A channel without credit waits, says so, and holds up nothing else; lost credit is granted again",
    rules: ["CRD-1", "CRD-2", "CRD-3", "CRD-4", "CRD-5", "CRD-6"],
    needs: { exchanges },
  },
  (stage) =>
    withClient(stage, { tight: true }, async (session) => {
      const { peer, watch } = session;
      const play = new ClientPlay(session);
      peer.grantsCredit = false;
      const { document } = await play.slot(0);
      const { channel } = document.mirror;
      await document.edit({ do: "edit", document: 0, text: ["stalled"] });
      // An editor may keep its changes until it makes a request (DOC-2), but it must answer this.
      document.mirror.resync();
      await watch.until("CRD-4", "blocked, again and again", () => channel.blockedSignals >= 2);
      await expectRefusal(session, "CRD-6");
      peer.grantsCredit = true;
      await watch.until(
        "DOC-5",
        "a snapshot, once there is credit",
        () => document.mirror.snapshotVersion > 1,
      );

      await play.run([{ do: "complete", document: 0, text: ["x".repeat(200), "y".repeat(200), "z"] }]);
      peer.hearsCredit = false;
      await play.run([
        { do: "produce", document: 0 },
        { do: "produce", document: 0 },
      ]);
      await watch.until("CRD-3", "credit for a result that is being read", () => peer.unheardCredits > 0);
      await watch.until("CRD-5", "credit again, in answer to blocked", () => peer.unheardCredits > 2);
      peer.hearsCredit = true;
      await play.drain();
    }),
);

const closedSession = fixed<ClientStage>(
  {
    id: "closed-session",
    summary: "When the session is closed in mid-result, the request ends, and not as a success",
    rules: ["SES-20", "CMP-14"],
    needs: { exchanges },
  },
  (stage) =>
    withClient(stage, {}, async (session) => {
      const { peer, watch } = session;
      const play = new ClientPlay(session);
      await play.run(CONVERSATION.slice(0, 2));
      await peer.acknowledged();
      peer.mayClose = true;
      session.host.end(batchOf({ close: { code: Code.OK } }));
      const { latest } = await play.slot(0);
      await watch.until("SES-20", "the open request to settle", () => latest?.request.settled);
    }),
);

const eventFraming = fixed<ClientStage>(
  {
    id: "event-framing",
    summary: "An event stream is read by the HTML standard's rules",
    rules: ["SSE-3"],
    needs: { carriers: ["sse"] },
  },
  (stage) =>
    withClient(stage, { pin: "sse", oddEvents: true }, async (session) => {
      for (let count = 0; count < 4; count++) {
        await expectRefusal(session, "SSE-3");
      }
    }),
);

const blockPage = fixed<ClientStage>(
  {
    id: "block-page",
    summary: "A proxy's page with status 200 acknowledges nothing",
    rules: ["CAR-4"],
    needs: { carriers: ["sse", "poll"] },
  },
  (stage) =>
    withClient(stage, { pin: stage.carriers.at(-1) }, async (session) => {
      await expectRefusal(session);
      session.host.blockPages = 1;
      await expectRefusal(session, "CAR-4");
    }),
);

export const clientChecks: readonly Check<ClientStage>[] = [
  carrierChoice,
  ...sessionChecks<ClientStage>((stage, use) => withClient(stage, {}, use)),
  offeredCarriers,
  eventFraming,
  blockPage,
  credit,
  closedSession,
  ...clientProperties,
];

import { ClientPlay } from "../../oracle/client-play.js";
import { batchOf } from "../../peer/wire.js";
import { expectRefusal, harmless } from "../barriers.js";
import { openLongDocument } from "./channels.js";
import { COMPLETIONS, expectService, onSession, steps } from "./on-session.js";

const credit = onSession(
  {
    id: "credit",
    summary:
      "A channel without credit waits, says so, and holds up nothing else; lost credit is granted again",
    rules: ["CRD-1", "CRD-2", "CRD-3", "CRD-4", "CRD-5", "CRD-6"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { peer, watch } = session;
    const play = new ClientPlay(session);
    peer.grantsCredit = false;
    const { document } = await play.slot(0);
    const { mirror } = document;
    await document.edit({ do: "edit", document: 0, text: ["stalled"] });
    // An editor may keep its changes until it makes a request (DOC-2), but it must answer this.
    mirror.resync();
    await watch.until("CRD-4", "blocked, again and again", () => mirror.channel.blockedSignals >= 2);
    await expectService(session, "CRD-6", "while another had no credit");
    peer.grantsCredit = true;
    await watch.until("DOC-5", "a snapshot, once there is credit", () => mirror.snapshotVersion > 1);

    await play.run(steps({ do: "complete", text: ["x".repeat(200), "y".repeat(200), "z"] }));
    peer.hearsCredit = false;
    await harmless("CRD-2", "a message that starts with credit and passes the limit", async () => {
      await play.run(steps("produce", "produce"));
      await watch.until("CRD-3", "credit for a result that is being read", () => peer.unheardCredits > 0);
    });
    await watch.until("CRD-5", "credit again, in answer to blocked", () => peer.unheardCredits > 2);
    peer.hearsCredit = true;
    await play.drain();
  },
  { tight: true },
);

const exactCredit = onSession(
  {
    id: "exact-credit",
    summary: "A limit is absolute and exact, counts every fragment, and is not lowered by an outdated one",
    rules: ["CRD-1", "CRD-4", "SES-15"],
    needs: { exchanges: ["document"] },
  },
  async (session) => {
    const { peer, watch } = session;
    peer.grantsCredit = false;
    const { mirror } = await openLongDocument(session, 3000);
    const { channel } = mirror;
    // The limit rides on every batch of a barrier, so it cannot be lost.
    const state = async (limit: number) => {
      channel.receiveLimit = Math.max(channel.receiveLimit, limit);
      const { credits } = batchOf({ credits: [{ channel: channel.id, limitBytes: BigInt(limit) }] });
      peer.says = (batch) => ({ ...batch, credits });
      await expectRefusal(session);
      peer.says = (batch) => batch;
    };

    const spent = channel.receivedWeight;
    let { version } = mirror;
    const sent = () => mirror.version > version;
    await state(spent);
    mirror.resync();
    await watch.until("CRD-4", "blocked, with the limit just reached", () => channel.blockedSignals > 0);
    await state(spent + 1);
    await watch.until("DOC-5", "a snapshot, with one byte of credit", sent);

    version = mirror.version;
    await state(channel.receivedWeight + 1);
    await state(spent);
    mirror.resync();
    await watch.until("SES-15", "a snapshot, on credit that came before an outdated limit", sent);
  },
  { tight: true },
);

export const creditChecks = [credit, exactCredit];

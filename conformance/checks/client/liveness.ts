import { codeName } from "../../peer/wire.js";
import { expectEqual } from "../../watch.js";
import { expectRefusal, harmless, UNKNOWN_KIND } from "../barriers.js";
import { expectService, onEachCarrier, onSession } from "./on-session.js";

// The timers here only make the client act soon. A verdict says that it did act, or that it hung.

const heartbeat = onEachCarrier(
  { id: "heartbeat", summary: "An idle client keeps sending, or holds a Poll", rules: ["LIV-1"] },
  async (session) => {
    await expectRefusal(session);
    await session.peer.acknowledged();
    // Enough to outnumber the acknowledgements and probes that may still be on their way.
    let left = 8;
    session.host.onArrival = () => void left--;
    await session.watch.until("LIV-1", "one heartbeat or Poll after another", () => left <= 0);
  },
  { timers: { heartbeatMs: 50, pollHoldMs: 50 } },
);

const silence = onEachCarrier(
  { id: "silence", summary: "The client leaves an attachment that has gone silent", rules: ["LIV-3"] },
  async (session, carrier) => {
    await expectRefusal(session);
    const silent = session.host.downlink?.number;
    let swallowed = 0;
    // A client that gives up on one Poll may make the next on the same attachment.
    session.host.swallows = ({ number }) => number === silent && (carrier !== "poll" || swallowed++ === 0);
    await expectService(session, "LIV-3", "after the downlink fell silent");
  },
  { timers: { heartbeatMs: 50, pollHoldMs: 50, pingTimeoutMs: 300 } },
);

const stall = onSession(
  {
    id: "stall",
    summary: "The client leaves a downlink that answers pings but gets no frame through",
    rules: ["LIV-4"],
  },
  async (session) => {
    const { host, peer, watch } = session;
    await expectRefusal(session);
    const stalled = host.downlink?.number;
    peer.hears = (batch) => ({ ...batch, frames: [] });
    peer.open(UNKNOWN_KIND);
    await watch.until("LIV-4", "another downlink", () => host.downlink?.number !== stalled);
  },
  { timers: { pingTimeoutMs: 300 } },
);

const pings = onSession(
  { id: "pings", summary: "The client pings while it waits for a silent server", rules: ["LIV-2"] },
  async (session) => {
    const { host, peer, watch } = session;
    await expectRefusal(session);
    const counts = new Map<number, number>();
    host.onArrival = ({ attachment, batch }) => {
      counts.set(attachment, (counts.get(attachment) ?? 0) + (batch?.ping ? 1 : 0));
    };
    peer.hears = (batch) => ({ ...batch, frames: [] });
    peer.open(UNKNOWN_KIND);
    // An attachment's first two pings may be probes.
    await watch.until("LIV-2", "pings", () => [...counts.values()].some((count) => count > 2));
  },
  { timers: { pingAfterMs: 20, resendMs: 2000, heartbeatMs: 40_000 } },
);

const tokenRefusal = onEachCarrier(
  {
    id: "token-refusal",
    summary: "When one request is refused as unauthenticated, the client attaches again",
    rules: ["SEC-5"],
    needs: { carriers: ["sse", "poll"] },
  },
  async (session) => {
    await expectRefusal(session);
    session.host.tokenRefusals = 1;
    await harmless("SEC-5", "one refused request", async () => {
      // The first answer may leave beside the refused request, before the client has heard of the refusal.
      for (let count = 0; count < 3; count++) {
        await expectService(session, "SEC-5", "after a refused request");
      }
    });
  },
);

const goodbye = onSession(
  { id: "goodbye", summary: "A client that is done closes its session with OK", rules: ["SES-19"] },
  async (session) => {
    const { peer, watch, ask } = session;
    await expectRefusal(session);
    peer.mayClose = true;
    await ask({ case: "disconnect", value: {} });
    const status = await watch.until("SES-19", "close", () => peer.closed);
    expectEqual("SES-19", "the code of the close", codeName(status), "OK");
  },
);

export const livenessChecks = [heartbeat, silence, stall, pings, tokenRefusal, goodbye];

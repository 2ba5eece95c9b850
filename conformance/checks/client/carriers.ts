import { withClient } from "../../oracle/client-session.js";
import { Inconclusive, Violation } from "../../watch.js";
import { expectEnd, expectRefusal, harmless, UNKNOWN_KIND } from "../barriers.js";
import { type ClientCheck, expectService, onEachCarrier, onSession } from "./on-session.js";

const carrierChoice = onSession(
  {
    id: "carrier-choice",
    summary: "Given no setting, the client finds the best carrier that works",
    rules: ["CAR-13", "CAR-14"],
    everywhere: true,
  },
  async (session) => {
    const [best = "poll"] = session.stage.carriers;
    await expectRefusal(session, "CAR-14");
    // A better one may work for a while, as on a path that begins to buffer in mid-stream.
    const ranking = ["duplex", "sse", "poll"] as const;
    const good = ranking.slice(0, ranking.indexOf(best) + 1);
    const chosen = () => good.some((carrier) => session.host.carried.has(carrier));
    await session.watch.until("CAR-13", `${best} as the downlink`, chosen);
    await expectRefusal(session, "CAR-14");
  },
);

const offeredCarriers = onSession(
  {
    id: "offered-carriers",
    summary: "The client attaches only the carriers that the server offers",
    rules: ["CAR-17"],
    needs: { carriers: ["poll"] },
  },
  expectRefusal,
  { offered: ["poll"] },
);

const fallback: ClientCheck = {
  id: "fallback",
  summary: "When its carrier falls silent the client takes another, and the old one's end does no harm",
  rules: ["CAR-11", "CAR-14"],
  async run(stage) {
    if (stage.carriers.length < 2) {
      return { notExercised: "the client has only one carrier" };
    }
    await withClient(stage, {}, async (session) => {
      const { host } = session;
      await expectRefusal(session);
      const broken = host.downlink?.carrier;
      host.swallows = ({ carrier }) => carrier === broken;
      host.hangUp();
      await harmless("CAR-11", "the failure of an attachment other than the downlink", async () => {
        await expectService(session, "CAR-14", `after ${broken} fell silent`);
        host.hangUp(host.downlink);
        await expectRefusal(session, "CAR-11");
        await expectRefusal(session, "CAR-11");
      });
    });
  },
};

const reattachment = onEachCarrier(
  {
    id: "reattachment",
    summary: "When its downlink ends, the client keeps the session and attaches again under new numbers",
    rules: ["SES-16", "CAR-6", "CAR-10", "CAR-15", "DUP-2"],
  },
  async (session) => {
    const { host } = session;
    await expectRefusal(session);
    // Nothing is cut and no proxy is in the way, so no request is repeated behind the client's back.
    const used = new Set([host.downlink?.number]);
    host.onArrival = ({ by, attachment }) => {
      if (by === "start" && used.size === used.add(attachment).size) {
        throw new Violation("CAR-6", "a new number for each stream", `${attachment} again`);
      }
    };
    host.hangUp();
    await expectService(session, "CAR-15", "after the downlink ended");
  },
);

/** A client that has acknowledged a frame has made its choice, since frames come only after one. */
const repeatedChoice = onEachCarrier(
  {
    id: "repeated-choice",
    summary: "The client repeats its choice with every Poll and ping on the downlink",
    rules: ["CAR-10"],
  },
  async (session) => {
    const { host, watch } = session;
    await expectRefusal(session);
    const { downlink } = host;
    const choices: number[] = [];
    let heard = 0;
    host.onArrival = ({ by, attachment, batch }) => {
      heard++;
      if (attachment === downlink?.number && batch?.ack && (by === "poll" || batch.ping > 0)) {
        choices.push(batch.choice);
      }
    };
    await watch.until("LIV-1", "a heartbeat or a Poll", () => choices.length > 1 || heard > 5);
    await expectRefusal(session);
    if (host.downlink === downlink && choices.includes(0)) {
      throw new Violation("CAR-10", "the choice in every Poll and ping on the downlink", "one without it");
    }
  },
  { timers: { heartbeatMs: 50, pollHoldMs: 50 } },
);

const unchosenAttachment = onEachCarrier(
  {
    id: "unchosen-attachment",
    summary: "The client takes frames from an attachment that it has not yet chosen",
    rules: ["CAR-7"],
  },
  async (session) => {
    const greeting = await session.watch.until("CAR-7", "a session", () => session.peer.channels.get(2));
    await expectEnd(
      session,
      "CAR-7",
      "a channel that was opened before the choice",
      greeting,
      "UNIMPLEMENTED",
    );
  },
  { greeting: UNKNOWN_KIND },
);

const polling = onSession(
  {
    id: "polling",
    summary: "An attachment has one Poll at a time, and each has the current ack",
    rules: ["POL-1"],
    needs: { carriers: ["poll"] },
  },
  async (session) => {
    const { host, watch } = session;
    // A Poll that another overlaps is left hanging, so it stays under way unless the client gave it up.
    host.swallows = (_, batch) => batch === undefined;
    let highest = 0;
    const floors = new Map<number, number>();
    host.onArrival = ({ by, attachment, batch }) => {
      const ack = batch?.ack ?? 0;
      highest = Math.max(highest, ack);
      // What had arrived with the last Poll was sent before its reply, and so before this Poll was made.
      const floor = by === "poll" ? (floors.get(attachment) ?? 0) : 0;
      if (ack < floor) {
        throw new Violation("POL-1", `an ack of at least ${floor} in a Poll`, `ack ${ack}`);
      }
      if (by === "poll") {
        floors.set(attachment, highest);
      }
    };
    for (let count = 0; count < 4; count++) {
      await expectRefusal(session, "POL-1");
      // It has answered this many frames, whether or not it has acknowledged them.
      highest = Math.max(highest, count + 1);
    }
    const apart = () => new Set(host.polls).size === host.polls.length;
    await watch.until("POL-1", "one Poll at a time on an attachment", apart);
  },
  { pin: "poll", timers: { pollHoldMs: 30_000 } },
);

const eventFraming = onSession(
  {
    id: "event-framing",
    summary: "An event stream is read by the HTML standard's rules",
    rules: ["SSE-3"],
    needs: { carriers: ["sse"] },
  },
  async (session) => {
    for (let count = 0; count < 4; count++) {
      await expectRefusal(session, "SSE-3");
    }
    session.host.hangUp();
    await harmless("SSE-3", "an event that was cut short", () =>
      expectService(session, "SSE-3", "after a stream that ended inside an event"),
    );
  },
  { pin: "sse", oddEvents: true, connectRule: "SSE-3" },
);

const blockPage = onEachCarrier(
  {
    id: "block-page",
    summary: "A proxy's page with status 200 acknowledges nothing",
    rules: ["CAR-4"],
    needs: { carriers: ["sse", "poll"] },
  },
  async (session) => {
    await expectRefusal(session);
    for (let count = 0; count < 4; count++) {
      session.host.pagesDecode = count % 2 === 1;
      session.host.blockPages = 1;
      await expectService(session, "CAR-4", "just before a block page");
      // Its frames came by `Poll`, so the page met none.
      if (session.host.blockPages > 0) throw new Inconclusive();
    }
  },
  // A page that meets a mere repeat of a frame, or that a repeat overtakes, tests nothing. So repeats are made rare.
  { timers: { resendMs: 1000 } },
);

const noCompression = onEachCarrier(
  {
    id: "no-compression",
    summary: "The client works with a server that has no compression",
    rules: ["CAR-5"],
  },
  (session) => expectRefusal(session, "CAR-5"),
  { plain: true, connectRule: "CAR-5" },
);

export const carrierChecks = [
  carrierChoice,
  offeredCarriers,
  fallback,
  reattachment,
  repeatedChoice,
  unchosenAttachment,
  polling,
  eventFraming,
  blockPage,
  noCompression,
];

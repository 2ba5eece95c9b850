import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { EventsRequestSchema } from "../../../gen/towline/v1/session_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { Connections } from "../../peer/connections.js";
import { Mailbox } from "../../peer/mailbox.js";
import { carry, type Route } from "../../peer/routes.js";
import { batchOf, codeName, encode } from "../../peer/wire.js";
import { expectEqual, quote, Violation } from "../../watch.js";
import { type Check, fixed } from "../check.js";
import { type Calls, onCalls, opening, withCalls } from "./calls.js";

const SHORT_HOLD = { timers: { pollHoldMs: 200 } };
const LONG_HOLD = { timers: { pollHoldMs: 5000 } };
/** The next `Poll` has to bring what is due, but the nodes of a server may lose a batch between them. */
const TRIES = 3;

async function expectPong(calls: Calls, rule: string, attachment: number, ping: number): Promise<void> {
  for (let tries = 0; tries < TRIES; tries++) {
    if ((await calls.poll(attachment, {})).pong === ping) {
      return;
    }
  }
  throw new Violation(rule, `pong ${ping} down attachment ${attachment}`, `${TRIES} polls without it`);
}

/** A server may first answer with signals alone. */
function pollFrames(
  calls: Calls,
  rule: string,
  attachment: number,
  signals: { choice: number; ack?: number },
) {
  return calls.until(rule, "a frame down the chosen attachment", async () => {
    const { frames, close } = await calls.poll(attachment, signals);
    if (close) {
      throw new Violation(rule, "the session to live on", `close ${codeName(close)}`);
    }
    return frames.length > 0 && frames;
  });
}

const attachments = onCalls(
  {
    id: "attachments",
    summary:
      "Append acknowledges at once, pings are answered where they came, and frames go down the choice alone",
    rules: ["POL-2", "APP-1", "APP-2", "SES-8", "CAR-7", "CAR-8", "CAR-9"],
  },
  SHORT_HOLD,
  async (calls) => {
    expectEqual(
      "CAR-8",
      "the pong on an attachment that is not chosen",
      (await calls.ping(1, { ping: 6 })).pong,
      6,
    );
    expectEqual("APP-1", "the ack of frame 1", await calls.append({ ...opening(1), ping: 7 }), 1);
    await expectPong(calls, "CAR-8", 1, 7);
    expectEqual("SES-8", "the ack of a repeat", await calls.append(opening(1)), 1);
    expectEqual(
      "CAR-7",
      "the ack on an unknown attachment",
      await calls.append(opening(2), { attachment: 9 }),
      2,
    );
    // The ends of both channels are due, so this is also the empty answer that POL-2 asks for.
    expectEqual(
      "CAR-9",
      "the number of frames before the first choice",
      (await calls.poll(1, {})).frames.length,
      0,
    );
    await pollFrames(calls, "POL-2", 3, { choice: 2 });
    const outvoted = await calls.ping(1, { ping: 8, choice: 1 });
    expectEqual("CAR-9", "the number of frames down a lower choice", outvoted.frames.length, 0);
    expectEqual("CAR-8", "pong and sent", [outvoted.pong, outvoted.sent > 0], [8, true]);
  },
);

const eight = onCalls(
  { id: "eight-attachments", summary: "Eight attachments are served at once", rules: ["CAR-12"] },
  SHORT_HOLD,
  async (calls) => {
    const numbers = [1, 2, 3, 4, 5, 6, 7, 8];
    for (const attachment of numbers) {
      await calls.poll(attachment, { ping: 1 });
      await calls.append({ ping: 2 }, { attachment });
    }
    for (const attachment of numbers) {
      await expectPong(calls, "CAR-12", attachment, 2);
    }
  },
);

const bystander = onCalls(
  {
    id: "other-attachment",
    summary: "The failure of another attachment leaves the downlink alone",
    rules: ["CAR-11"],
  },
  LONG_HOLD,
  async (calls) => {
    await calls.poll(1, { choice: 1, ping: 1 });
    const doomed = new Connections(calls.stage.endpoint);
    await calls.hold(2, 1, doomed.unary).finally(() => doomed.close());
    // The server hears of the cut in its own time, so the downlink is used a few times over.
    for (let ack = 0; ack < TRIES; ack++) {
      expectEqual("CAR-11", "the reply to Append", await calls.append(opening(ack + 2)), ack + 2);
      await pollFrames(calls, "CAR-11", 1, { choice: 1, ack });
    }
  },
);

const secondPoll = onCalls(
  { id: "second-poll", summary: "A Poll takes over from one that is still held", rules: ["POL-4"] },
  LONG_HOLD,
  async (calls) => {
    const old = await calls.hold(1, 1);
    const fresh = await calls.hold(1, 2);
    await calls.append({ ping: 1 });
    if ((await fresh.reply).pong !== 1) {
      const { pong } = await old.reply.catch(() => batchOf({}));
      expectEqual("POL-4", "the pong in the reply to the older Poll", pong, 0);
      await expectPong(calls, "POL-4", 1, 1);
    }
  },
);

const pollRepairs = onCalls(
  {
    id: "poll-repairs",
    summary: "A Poll gets the frames above its ack without waiting for a timer",
    rules: ["POL-3"],
  },
  { timers: { ...SHORT_HOLD.timers, resendMs: 30_000 } },
  async (calls) => {
    await calls.append(opening(1));
    await pollFrames(calls, "POL-2", 1, { choice: 1 });
    for (let tries = 0; tries < TRIES; tries++) {
      if ((await calls.poll(1, { choice: 1 })).frames.length > 0) {
        return;
      }
    }
    throw new Violation("POL-3", "the unacknowledged frame", `${TRIES} polls without it`);
  },
);

/** Attaches a stream with a ping. Resolves, once the pong has come, to the stream's uplink and its end. */
async function attach({ connections, opened }: Calls, route: Route, attachment: number) {
  const mailbox = new Mailbox();
  let receive = (_: Batch) => {};
  const pong = new Promise<void>((resolve) => {
    receive = (batch) => batch.pong === 1 && resolve();
  });
  const line = { connections, key: opened.key, json: opened.terms.json, attachment, mailbox, receive };
  const ended = carry(route, { ...line, receiveReply: () => {}, signals: () => batchOf({ ping: 1 }) });
  await Promise.race([pong, ended.then(() => Promise.reject(new Error(`${route} ended without a pong`)))]);
  return { mailbox, ended };
}

function streams(about: Omit<Check<ServerStage>, "run">, routes: readonly Route[]): Check<ServerStage> {
  return fixed(about, async (stage) => {
    for (const json of [false, true]) {
      await withCalls(stage, { json }, about.rules[0] ?? "", async (calls) => {
        for (const [index, route] of routes.entries()) {
          await attach(calls, route, index + 1);
        }
      });
    }
  });
}

const duplexEnd = onCalls(
  {
    id: "duplex-end",
    summary: "A duplex stream ends when the client ends its half",
    rules: ["DUP-3"],
    needs: { carriers: ["duplex"] },
  },
  {},
  async (calls) => {
    const { mailbox, ended } = await attach(calls, "duplex", 1);
    let over = false;
    const note = () => {
      over = true;
    };
    ended.then(note, note);
    mailbox.close();
    await calls.until("DUP-3", "the stream to end", async () => over);
  },
);

const eventHeaders = onCalls(
  {
    id: "event-headers",
    summary: "An event stream asks proxies not to buffer or compress it",
    rules: ["SSE-2"],
    needs: { carriers: ["sse"] },
  },
  {},
  async ({ connections, opened: { key }, stage }) => {
    const body = encode(EventsRequestSchema, { key, attachment: 1, batch: { ping: 1 } }, false);
    const { headers } = (await connections.post("Events", body)).on("error", () => {});
    const { "cache-control": cache = "", "x-accel-buffering": buffering } = headers;
    // A server that is given by URL may stand behind nginx, which takes its own header out.
    if (
      !cache.includes("no-store") ||
      !cache.includes("no-transform") ||
      (stage.adapter && buffering !== "no")
    ) {
      throw new Violation("SSE-2", "no-store, no-transform and no buffering", quote({ cache, buffering }));
    }
  },
);

export const attachmentChecks: readonly Check<ServerStage>[] = [
  attachments,
  eight,
  bystander,
  secondPoll,
  pollRepairs,
  streams(
    {
      id: "duplex-protocols",
      summary: "Duplex works in gRPC and Connect, with binary and JSON",
      rules: ["DUP-1"],
      needs: { carriers: ["duplex"] },
    },
    ["duplex", "grpc"],
  ),
  duplexEnd,
  streams(
    {
      id: "event-stream",
      summary: "Events gives one batch an event, in base64 or JSON",
      rules: ["SSE-1"],
      needs: { carriers: ["sse"] },
    },
    ["sse"],
  ),
  eventHeaders,
];

import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import { weigh } from "./batch.js";
import { Session } from "./session.js";
import { DEFAULT_TIMERS, settleLimits } from "./terms.js";

function endpoint(role, limits = {}) {
  const accepted = [];
  const terms = { limits: settleLimits(limits), timers: DEFAULT_TIMERS };
  const accept = (channel) => {
    channel.observer = () => {};
    accepted.push(channel);
  };
  const session = new Session({ role, terms, wake() {}, accept });
  let sequence = 0;
  const feed = (frames, signals = {}) => {
    const numbered = frames.map(([channel, body]) => ({ sequence: ++sequence, channel, body }));
    session.handleBatch(create(BatchSchema, { frames: numbered, ...signals }), 0);
    session.dispatch();
  };
  return { session, accepted, feed };
}

const open = (id) => [id, { case: "open", value: { kind: "test" } }];
const message = (id, size = 1) => [id, { case: "message", value: new Uint8Array(size) }];
const fragment = (id, size = 1) => [id, { case: "fragment", value: new Uint8Array(size) }];
const finish = (id) => [id, { case: "finish", value: {} }];

describe("a peer that breaks a rule has its session closed", () => {
  test.each([
    ["an ack for nothing", [], { ack: 1 }, "protocol_error"],
    ["channel 0", [open(0)], {}, "protocol_error"],
    ["the wrong parity", [open(2)], {}, "protocol_error"],
    ["an id that does not rise", [open(3), open(1)], {}, "protocol_error"],
    ["a channel that was never opened", [message(1)], {}, "protocol_error"],
    ["a message after finish", [open(1), finish(1), message(1)], {}, "protocol_error"],
    ["finish inside a message", [open(1), fragment(1), finish(1)], {}, "protocol_error"],
    [
      "an end from the opener",
      [open(1), [1, { case: "end", value: { code: Code.OK } }]],
      {},
      "protocol_error",
    ],
    ["a message without credit", [open(1), message(1, 32), message(1)], {}, "protocol_error"],
    ["an endless message", [open(1), fragment(1, 30_000), fragment(1, 30_000)], {}, "resource_exhausted"],
    ["too many channels", [1, 3, 5, 7, 9].map(open), {}, "resource_exhausted"],
    ["too much held", [open(1), open(3), fragment(1, 40_000), fragment(3, 40_000)], {}, "resource_exhausted"],
  ])("%s", (_name, frames, signals, code) => {
    const limits = { initialCreditBytes: 64, maxMessageBytes: 50_000, maxChannels: 4, maxHeldBytes: 65_536 };
    const { session, feed } = endpoint("server", limits);
    feed(frames, signals);
    expect(session.error?.code).toBe(code);
    expect(session.channelCount).toBe(0);
  });
});

test("a cancel that overtakes its open ends the channel unseen", () => {
  const { session, accepted, feed } = endpoint("server");
  feed([], { cancels: [1] });
  feed([open(1), message(1)]);
  expect(accepted).toEqual([]);
  expect(session.pollBatch(0).frames.map(({ body }) => body.value.code)).toEqual([Code.CANCELLED]);
});

test("a cancel beats an end that has not left, and loses to one that has", () => {
  const { session, accepted, feed } = endpoint("server");
  feed([open(1), open(3)]);
  accepted[0].end();
  expect(session.pollBatch(0).frames.map(({ body }) => body.value.code)).toEqual([Code.OK]);
  accepted[1].send(new Uint8Array(5));
  accepted[1].end();
  feed([], { cancels: [1, 3] });
  expect(session.pollBatch(0).frames.map(({ channel, body }) => [channel, body.value.code])).toEqual([
    [3, Code.CANCELLED],
  ]);
});

test("a keystroke leaves at once although an upload has filled the window", () => {
  const { session } = endpoint("client");
  session.open("upload").send(new Uint8Array(8 << 20));
  const first = session.pollBatch(0);
  expect(session.pollBatch(0)).toBeUndefined();
  expect(first.frames.reduce((sum, { body }) => sum + weigh(body), 0)).toBeLessThan(80_000);
  const keystroke = session.open("keystroke");
  keystroke.send(new Uint8Array(20));
  expect(session.pollBatch(1).frames.map(({ channel }) => channel)).toEqual([keystroke.id, keystroke.id]);
});

test("busy interactive channels do not starve a bulk one", () => {
  const { session, feed } = endpoint("client");
  const bulk = session.open("bulk");
  bulk.send(new Uint8Array(1 << 20));
  const chatty = Array.from({ length: 100 }, () => session.open("chatty"));
  for (let round = 0; round < 10; round++) {
    for (const channel of chatty) if (channel.outflow.queuedBytes === 0) channel.send(new Uint8Array(4000));
    const { frames } = session.pollBatch(round);
    expect(frames.some(({ channel, body }) => channel === bulk.id && body.case === "fragment")).toBe(true);
    feed([], { ack: session.sent });
    // Keeps the window too small for the interactive channels alone.
    session.handleNewPath();
  }
});

test("long messages take turns when together they would pass what the peer holds", () => {
  const { session } = endpoint("client", { maxHeldBytes: 65_536 });
  for (let i = 0; i < 2; i++) session.open("long").send(new Uint8Array(20_000));
  const channels = session
    .pollBatch(0)
    .frames.slice(2)
    .map(({ channel }) => channel);
  expect(channels).toEqual([1, 1, 1, 1, 1, 3, 3, 3, 3, 3]);
});

test.each([
  { mbits: 10, roundTripMs: 50 },
  { mbits: 100, roundTripMs: 150 },
  { mbits: 1, roundTripMs: 10 },
])(
  "the window fills a $mbits Mbit/s link of $roundTripMs ms, and keeps its queue short",
  ({ mbits, roundTripMs }) => {
    const bytesPerMs = mbits * 125;
    const sender = endpoint("client").session;
    const total = Math.min(bytesPerMs * 8000, 16 << 20);
    for (let i = 0; i < (mbits === 100 ? 6 : 1); i++) sender.open("upload").send(new Uint8Array(total));
    sender.handleRoundTrip(roundTripMs);
    const acks = [];
    let linkFreeAt = 0;
    let carried = 0;
    let lateQueueMs = 0;
    for (let now = 0; now < 6000; now++) {
      while (acks[0]?.at <= now) sender.handleBatch(create(BatchSchema, { ack: acks.shift().ack }), now);
      for (let batch; (batch = sender.pollBatch(now, sender.streamBatchBytes)); ) {
        const bytes = batch.frames.reduce((sum, { body }) => sum + weigh(body), 0);
        linkFreeAt = Math.max(linkFreeAt, now) + bytes / bytesPerMs;
        acks.push({ at: linkFreeAt + roundTripMs, ack: batch.frames.at(-1).sequence });
        if (linkFreeAt > 3000 && linkFreeAt <= 6000) carried += bytes;
      }
      if (now > 3000) lateQueueMs = Math.max(lateQueueMs, linkFreeAt - now);
    }
    expect(carried / (3000 * bytesPerMs)).toBeGreaterThan(0.95);
    expect(lateQueueMs).toBeLessThan(Math.max(roundTripMs, 24_000 / bytesPerMs));
  },
);

describe("a path that is cut again and again", () => {
  /** A server with a long reply under way. Each try is a new path, and gives the length of one `Poll` reply. */
  function replying() {
    const { session, accepted, feed } = endpoint("server");
    feed([open(1)]);
    const retry = () => {
      session.handleNewPath();
      return session.pollBatch(0).frames.length;
    };
    return { session, feed, retry, reply: () => accepted[0].send(new Uint8Array(200_000)) };
  }

  test("is tried with less each time, down to one frame, and with more once that gets through", () => {
    const { session, feed, retry, reply } = replying();
    reply();
    expect([retry(), retry(), retry(), retry(), retry()]).toEqual([16, 16, 4, 1, 1]);
    feed([], { ack: 1 });
    expect(session.pollBatch(0).frames).toHaveLength(4);
  });

  test("keeps its window if the cuts lost nothing", () => {
    const { retry, reply } = replying();
    for (let i = 0; i < 5; i++) retry();
    reply();
    expect(retry()).toBe(16);
  });
});

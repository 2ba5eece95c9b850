import fc from "fast-check";
import { expect, test } from "vitest";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { weigh } from "./batch.js";
import { decode, encode } from "./codec.js";
import { TowlineError } from "./errors.js";
import { Session } from "./session.js";
import { DEFAULT_TIMERS, settleLimits } from "./terms.js";

// `npm run simulate` runs the long version.
const RUNS = Number(process.env.SIMULATION_RUNS ?? 1500);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

const side = fc.nat(1);
const pick = fc.nat(7);
const size = fc.oneof(fc.nat(80), fc.nat(5000), fc.integer({ min: 4000, max: 40_000 }));
const step = (op, fields, weight) => ({
  arbitrary: fc.record({ op: fc.constant(op), side, ...fields }),
  weight,
});
const steps = fc.array(
  fc.oneof(
    step("open", {}, 4),
    step("send", { pick, size, count: fc.integer({ min: 1, max: 4 }) }, 10),
    step("finish", { pick }, 1),
    step("end", { pick, failed: fc.boolean() }, 1),
    step("cancel", { pick }, 2),
    step("pause", { pick }, 1),
    step("flush", { maxBytes: fc.constantFrom(1, 10_000, Infinity) }, 8),
    step("deliver", { pick }, 8),
    step("exchange", {}, 4),
    step("repeat", { pick }, 2),
    step("lose", { pick }, 3),
    step("cut", { keepInFlight: fc.boolean() }, 1),
    step("wait", { ms: fc.constantFrom(1, 30, 600, 2100, 9000) }, 3),
  ),
  { maxLength: 120, size: "max" },
);
const limits = fc.record({
  maxBatchBytes: fc.constantFrom(2048, 9000, 1 << 20),
  windowBytes: fc.constantFrom(2048, 20_000, 4 << 20),
  maxChannels: fc.constantFrom(4, 1024),
  initialCreditBytes: fc.constantFrom(64, 3000, 1 << 18),
});

const NOISE = Uint8Array.from({ length: 50_000 }, (_, i) => (i * i + (i >> 8)) % 251);

function check(condition, what) {
  if (!condition) throw new Error(what);
}

/** Two sessions on virtual time, a path that the schedule controls, and a record of what each application did. */
class Pair {
  now = 0;
  /** By channel id: `ends[side]` is the channel, and `sent[side]` what that side sent. */
  exchanges = new Map();
  inFlight = [[], []];
  numbered = [new Map(), new Map()];
  messages = 0;

  constructor(chosen) {
    this.terms = { limits: settleLimits(chosen), timers: DEFAULT_TIMERS };
    this.sessions = ["client", "server"].map(
      (role, at) =>
        new Session({ role, terms: this.terms, wake() {}, accept: (channel) => this.watch(channel, at) }),
    );
  }

  watch(channel, at) {
    if (channel.opener) {
      const fresh = {
        opener: at,
        ends: [],
        sent: [[], []],
        read: [0, 0],
        paused: [false, false],
        endFrames: 0,
      };
      this.exchanges.set(channel.id, fresh);
    }
    const exchange = this.exchanges.get(channel.id);
    check(!exchange.ends[at], "a channel was opened twice");
    exchange.ends[at] = channel;
    channel.observer = () => this.read(exchange, at);
  }

  read(exchange, at) {
    const channel = exchange.ends[at];
    while (!exchange.paused[at]) {
      const message = channel.read();
      if (!message) break;
      check(!(channel.opener && exchange.cancelled), "a message was delivered after a cancel");
      const expected = exchange.sent[1 - at][exchange.read[at]++];
      check(expected && Buffer.compare(expected, message) === 0, "a message was lost, repeated or changed");
    }
    if (this.healing && !channel.opener && channel.finished && !channel.closed) {
      check(exchange.read[at] === exchange.sent[1 - at].length, "finish overtook a message");
      this.end(exchange, undefined);
    }
  }

  end(exchange, error) {
    exchange.ended = error?.code ?? "ok";
    exchange.ends[1 - exchange.opener].end(error);
  }

  flush(at, maxBytes = Infinity) {
    const session = this.sessions[at];
    const { maxBatchBytes, windowBytes } = this.terms.limits;
    for (
      let batch = session.pollBatch(this.now, maxBytes);
      batch;
      batch = session.pollBatch(this.now, maxBytes)
    ) {
      check(
        batch.frames.reduce((sum, { body }) => sum + weigh(body), 0) <= maxBatchBytes,
        "a batch is too heavy",
      );
      for (const frame of batch.frames) this.observe(at, frame);
      let unacked = 0;
      for (let n = session.acked + 1; n <= session.sent; n++) unacked += weigh(this.numbered[at].get(n).body);
      check(unacked <= windowBytes, "the window was passed");
      this.inFlight[at].push(encode(BatchSchema, batch));
    }
    session.dispatch();
  }

  observe(at, frame) {
    const earlier = this.numbered[at].get(frame.sequence);
    check(!earlier || earlier === frame, "a sequence number was used twice");
    if (earlier) return;
    this.numbered[at].set(frame.sequence, frame);
    const exchange = this.exchanges.get(frame.channel);
    check(at === exchange.opener || exchange.endFrames === 0, "a frame followed the end");
    if (frame.body.case === "end") exchange.endFrames++;
  }

  deliver(from, bytes) {
    const session = this.sessions[1 - from];
    session.handleBatch(decode(BatchSchema, bytes), this.now);
    if (session.error) throw session.error;
    session.dispatch();
  }

  exchange(from) {
    this.flush(from);
    const batches = this.inFlight[from].splice(0);
    for (const bytes of batches) this.deliver(from, bytes);
    return batches.length;
  }

  advance(to) {
    this.now = to;
    for (const session of this.sessions) if (session.deadline <= to) session.handleTimeout(to);
  }

  run({ op, side: at, pick = 0, ...step }) {
    const live = [...this.exchanges.values()].filter(({ ends }) => ends[at] && !ends[at].closed);
    const exchange = live[pick % live.length];
    const channel = exchange?.ends[at];
    const flight = this.inFlight[at];
    const index = pick % flight.length;
    if (op === "open") this.open(at);
    else if (op === "send" && channel && !(channel.opener && channel.finished)) this.send(exchange, at, step);
    else if (op === "finish" && channel?.opener) channel.finish();
    else if (op === "end" && channel && !channel.opener) {
      this.end(exchange, step.failed ? new TowlineError("unavailable", "é".repeat(600)) : undefined);
    } else if (op === "cancel" && channel?.opener) {
      exchange.cancelled = true;
      channel.cancel();
    } else if (op === "pause" && channel) {
      exchange.paused[at] = !exchange.paused[at];
      this.read(exchange, at);
    } else if (op === "flush") this.flush(at, step.maxBytes);
    else if (op === "exchange") this.exchange(at);
    else if (op === "deliver" && flight.length > 0) this.deliver(at, flight.splice(index, 1)[0]);
    else if (op === "repeat" && flight.length > 0) this.deliver(at, flight[index]);
    else if (op === "lose" && flight.length > 0) flight.splice(index, 1);
    else if (op === "wait") this.advance(this.now + step.ms);
    else if (op === "cut") {
      if (!step.keepInFlight) this.inFlight = [[], []];
      this.sessions[at].handleNewPath();
    }
  }

  open(at) {
    try {
      this.watch(this.sessions[at].open("test"), at);
    } catch (error) {
      if (error.code !== "resource_exhausted") throw error;
    }
  }

  send(exchange, at, { size, count }) {
    for (let i = 0; i < count; i++) {
      const start = this.messages++ % 9973;
      exchange.sent[at].push(NOISE.subarray(start, start + size));
      exchange.ends[at].send(exchange.sent[at].at(-1));
    }
  }

  /** Stops the faults, lets every exchange finish, and runs until nothing more happens. */
  heal() {
    this.healing = true;
    for (const exchange of this.exchanges.values()) {
      exchange.paused = [false, false];
      exchange.ends[exchange.opener].finish();
      for (const at of [0, 1]) if (exchange.ends[at]) this.read(exchange, at);
    }
    for (let rounds = 0; ; rounds++) {
      check(rounds < 20_000, "the pair never comes to rest");
      if (this.exchange(0) + this.exchange(1) > 0) continue;
      const deadline = Math.min(...this.sessions.map((session) => session.deadline));
      if (deadline === Infinity) return;
      this.advance(deadline);
    }
  }

  verify() {
    for (const session of this.sessions)
      check(session.channelCount === 0 && !session.busy, "a channel leaked");
    for (const { opener, ends, sent, read, cancelled, ended, endFrames } of this.exchanges.values()) {
      const channel = ends[opener];
      check(endFrames === Number(channel.opened), "a channel did not end exactly once");
      check(
        (channel.error?.code ?? "ok") === (cancelled ? "cancelled" : ended),
        "the status changed on its way",
      );
      check(ends[1 - opener]?.closed ?? cancelled, "the acceptor never heard of the end");
      check(cancelled || read[opener] === sent[1 - opener].length, "the end overtook a message");
    }
  }
}

test(`a simulated pair survives ${RUNS} fault schedules`, { timeout: 3_600_000 }, () => {
  let delivered = 0;
  const survives = fc.property(limits, steps, (chosen, schedule) => {
    const pair = new Pair(chosen);
    for (const next of schedule) pair.run(next);
    pair.heal();
    pair.verify();
    for (const { read } of pair.exchanges.values()) delivered += read[0] + read[1];
  });
  fc.assert(survives, { numRuns: RUNS, seed: SEED });
  expect(delivered).toBeGreaterThan(5 * RUNS);
});

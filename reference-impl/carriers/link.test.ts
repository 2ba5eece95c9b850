import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TowlineError } from "../session/errors.js";
import { DEFAULT_LIMITS, DEFAULT_TIMERS } from "../session/terms.js";
import { Hub } from "./hub.js";
import { Link } from "./link.js";

const ONE_WAY_MS = 5;
const terms = { limits: DEFAULT_LIMITS, timers: DEFAULT_TIMERS };

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const works = () => (batch, pass) => pass(batch);
const silent = () => () => {};
const firstWriteOnly = () => {
  let count = 0;
  return (batch, pass) => count++ === 0 && pass(batch);
};
const holdsOne = () => {
  let held;
  return (batch, pass) => {
    if (held) pass(held);
    held = batch;
  };
};
const dropsFrames = () => (batch, pass) => pass({ ...batch, frames: [] });

/** A link and a hub on virtual time. `paths[name]` makes the filter that each attachment's downlink goes through. */
function connect(paths = {}) {
  const world = { paths, live: new Set(), attached: [], echoed: [], carriers: [], blackHole: false };
  const hub = new Hub({
    terms,
    closed: (error) => (world.serverError = error),
    accept(channel) {
      channel.observer = () => {
        for (let message = channel.read(); message; message = channel.read()) channel.send(message);
      };
    },
  });
  const carrier = (name) => ({
    name,
    attach(number, first, listener) {
      const filter = (paths[name] ?? works)();
      const later = (action) => setTimeout(() => world.live.has(wire) && !wire.dead && action(), ONE_WAY_MS);
      const send = (batch) => filter(batch, (passed) => later(() => listener.receive(passed)));
      const sink = { single: false, writable: true, send, end() {} };
      const wire = {
        dead: world.blackHole,
        reset: () => listener.fail(new TowlineError("connection_lost", "reset")),
      };
      world.live.add(wire);
      world.attached.push(name);
      later(() => hub.attach(number, sink, first));
      return {
        writable: true,
        send(batch) {
          const refusal = world.refuse?.();
          later(() => (refusal ? listener.fail(refusal) : hub.receive(number, batch)));
        },
        close: () => world.live.delete(wire),
      };
    },
  });
  const link = new Link({
    terms,
    carriers: ["duplex", "sse", "poll"].map(carrier),
    roundTripMs: 10,
    accept() {},
    closed: (error) => (world.error = error),
    dropIdleConnections: () => (world.poolDropped = true),
    status(status) {
      world.status = status;
      if (status.carrier !== world.carriers.at(-1)) world.carriers.push(status.carrier);
    },
  });
  const channel = link.session.open("echo");
  channel.observer = () => {
    for (let message = channel.read(); message; message = channel.read()) world.echoed.push(message[0]);
  };
  world.send = (byte, length = 1) => channel.send(new Uint8Array(length).fill(byte));
  world.reset = () => [...world.live].map((wire) => wire.reset());
  world.kill = () => [...world.live].map((wire) => (wire.dead = true));
  return world;
}

test("under a rate limit, uploads become fewer and larger", () => {
  const world = connect({ duplex: silent });
  vi.advanceTimersByTime(1000);
  // A bucket of 10 requests, refilled at 10 a second.
  let fullAt = 0;
  let requests = 0;
  world.refuse = () => {
    requests++;
    const now = performance.now();
    if (fullAt - now > 900) return new TowlineError("http_error", "too fast", { httpStatus: 429 });
    fullAt = Math.max(fullAt, now) + 100;
  };
  for (let byte = 0; byte < 100; byte++) world.send(byte, 20_000);
  vi.advanceTimersByTime(20_000);
  expect(world.echoed).toEqual([...Array(100).keys()]);
  expect(requests).toBeLessThan(200);
});

test("on a clean path only duplex is ever attached", () => {
  const world = connect();
  world.send(1);
  vi.advanceTimersByTime(600_000);
  expect(world.attached).toEqual(["duplex"]);
  expect(world.echoed).toEqual([1]);
  expect([world.error, world.serverError]).toEqual([undefined, undefined]);
});

test.each([
  ["duplex is silent", { duplex: silent }, "sse"],
  ["both streams are silent", { duplex: silent, sse: silent }, "poll"],
  ["each write is held until the next", { duplex: holdsOne, sse: holdsOne }, "poll"],
  ["only the first write passes", { duplex: firstWriteOnly, sse: firstWriteOnly }, "poll"],
])("when %s, the fallback waits for no time-out, and lasts", (_name, paths, carrier) => {
  const world = connect(paths);
  world.send(1);
  vi.advanceTimersByTime(110);
  expect([world.status.carrier, world.echoed]).toEqual([carrier, [1]]);
  const settled = world.carriers.length;
  vi.advanceTimersByTime(600_000);
  expect(world.carriers).toHaveLength(settled);
  expect(world.status.failures.duplex.code).toBe("no_answer");
  expect(world.attached.length).toBeLessThan(25);
});

test.each([
  ["kept while duplex has only answered", { duplex: firstWriteOnly }, undefined],
  ["dropped once duplex is proven", {}, true],
])("the pooled connections are %s", (_name, paths, dropped) => {
  const world = connect(paths);
  vi.advanceTimersByTime(25);
  expect([world.status.carrier, world.poolDropped]).toEqual(["duplex", dropped]);
});

test("the client moves up when a better carrier starts to work", () => {
  const world = connect({ duplex: silent });
  vi.advanceTimersByTime(1000);
  world.paths.duplex = works;
  const sent = Array.from({ length: 200 }, (_, i) => i);
  for (const byte of sent) {
    world.send(byte);
    vi.advanceTimersByTime(50);
  }
  expect(world.carriers).toEqual(["sse", "duplex"]);
  expect(world.echoed).toEqual(sent);
});

test("after a reset the same carrier resumes in one round trip", () => {
  const world = connect();
  vi.advanceTimersByTime(1000);
  world.send(1);
  vi.advanceTimersByTime(ONE_WAY_MS + 1);
  world.reset();
  vi.advanceTimersByTime(2 * ONE_WAY_MS + 1);
  expect(world.echoed).toEqual([1]);
  expect(world.attached).toEqual(["duplex", "duplex"]);
});

test("a connection that dies in silence is replaced within five seconds", () => {
  const world = connect();
  vi.advanceTimersByTime(1600);
  world.kill();
  world.send(1);
  vi.advanceTimersByTime(5000);
  expect(world.echoed).toEqual([1]);
  vi.advanceTimersByTime(30_000);
  expect(world.status.carrier).toBe("duplex");
});

test("a carrier that passes pings but no frames is left", () => {
  const world = connect({ duplex: dropsFrames });
  world.send(1);
  vi.advanceTimersByTime(12_000);
  expect([world.status.carrier, world.status.failures.duplex.code, world.echoed]).toEqual([
    "sse",
    "no_progress",
    [1],
  ]);
});

test("resumes that are accepted but bring no progress end in a typed error", () => {
  const world = connect({ duplex: dropsFrames, sse: dropsFrames, poll: dropsFrames });
  world.send(1);
  for (let ms = 0; ms < 119_000; ms += 200) {
    vi.advanceTimersByTime(200);
    world.reset();
  }
  expect(world.error).toBeUndefined();
  vi.advanceTimersByTime(10_000);
  expect(world.error.code).toBe("no_progress");
});

test("constant cuts do not end a session that has nothing outstanding", () => {
  const world = connect();
  for (let ms = 0; ms < 300_000; ms += 200) {
    vi.advanceTimersByTime(200);
    world.reset();
  }
  world.send(1);
  vi.advanceTimersByTime(3000);
  expect([world.error, world.echoed]).toEqual([undefined, [1]]);
});

test("an outage shorter than the resume window loses nothing, and a longer one ends both ends", () => {
  const world = connect();
  vi.advanceTimersByTime(1000);
  world.blackHole = true;
  world.kill();
  world.send(1);
  vi.advanceTimersByTime(90_000);
  expect(world.status.carrier).toBeUndefined();
  world.blackHole = false;
  vi.advanceTimersByTime(15_000);
  expect(world.echoed).toEqual([1]);
  world.blackHole = true;
  world.kill();
  vi.advanceTimersByTime(125_000);
  expect([world.error.code, world.serverError.code]).toEqual(["no_progress", "session_lost"]);
});

test("after both ends have slept past every deadline, they probe before they judge", () => {
  const world = connect();
  vi.advanceTimersByTime(1000);
  const awake = performance.now.bind(performance);
  vi.spyOn(performance, "now").mockImplementation(() => awake() + 3_600_000);
  vi.advanceTimersByTime(20_000);
  world.send(1);
  vi.advanceTimersByTime(100);
  expect([world.error, world.serverError, world.attached, world.echoed]).toEqual([
    undefined,
    undefined,
    ["duplex"],
    [1],
  ]);
});

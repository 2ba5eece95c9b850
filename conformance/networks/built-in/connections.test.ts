import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { call, dial, echo } from "../testing/client.js";
import { openStream, roundTrip, type Scene, type Stream, stage } from "../testing/scene.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

async function pass({ client, server }: Stream, text: string): Promise<void> {
  server.response.write(text);
  await client.inbox.waitFor(text);
}

async function liveStream(scene: Scene): Promise<Stream> {
  const stream = await openStream(scene, "1.1");
  await pass(stream, "first");
  return stream;
}

async function until(condition: () => boolean): Promise<void> {
  while (!condition()) {
    await setImmediate();
  }
}

/** Neither bytes nor an end get through, while a new connection works. */
async function expectSilent(scene: Scene, { client, server }: Stream): Promise<void> {
  server.response.write("lost");
  await roundTrip(scene.path);
  server.request.socket.destroy();
  await roundTrip(scene.path);
  expect(client.inbox.text).not.toContain("lost");
  expect(await Promise.race([client.outcome, "open"])).toBe("open");
}

test("cut-timed resets a connection between 200 and 600 ms", async (context) => {
  const stream = await liveStream(await stage(context, "cut-timed"));
  vi.advanceTimersByTime(199);
  await pass(stream, "alive");
  vi.advanceTimersByTime(401);
  expect(await stream.client.outcome).toBe("broken");
});

test("half-close resets the client, and leaves the server its connection", async (context) => {
  const scene = await stage(context, "half-close");
  const { client, server } = await liveStream(scene);
  server.response.write("x".repeat(10_000));
  expect(await client.outcome).toBe("broken");
  await roundTrip(scene.path);
  expect(server.request.socket.destroyed).toBe(false);
});

test("black-hole goes silent after some bytes", async (context) => {
  const scene = await stage(context, "black-hole");
  const stream = await liveStream(scene);
  stream.server.response.write("x".repeat(10_000));
  await until(() => scene.path.faultCount() === 1);
  await expectSilent(scene, stream);
});

test("dead-pool silences old and young connections together", async (context) => {
  const scene = await stage(context, "dead-pool");
  const old = await liveStream(scene);
  vi.advanceTimersByTime(1499);
  const young = await liveStream(scene);
  vi.advanceTimersByTime(1);
  await expectSilent(scene, old);
  await expectSilent(scene, young);
});

test("idle-cut spares a busy connection, and resets an idle one", async (context) => {
  const stream = await liveStream(await stage(context, "idle-cut"));
  for (const text of ["a", "b", "c"]) {
    vi.advanceTimersByTime(999);
    await pass(stream, text);
  }
  vi.advanceTimersByTime(1000);
  expect(await stream.client.outcome).toBe("broken");
});

test("idle-drop forgets an idle connection without a word", async (context) => {
  const scene = await stage(context, "idle-drop");
  const stream = await liveStream(scene);
  vi.advanceTimersByTime(1000);
  await expectSilent(scene, stream);
});

test("freeze holds bytes for 1.5 s, and then delivers them", async (context) => {
  const scene = await stage(context, "freeze");
  const { client, server } = await liveStream(scene);
  vi.advanceTimersByTime(500);
  server.response.write("late");
  await until(() => scene.path.faultCount() === 1);
  await vi.advanceTimersByTimeAsync(1499);
  expect(client.inbox.text).toBe("first");
  vi.advanceTimersByTime(1);
  await client.inbox.waitFor("late");
});

test.for([
  ["latency", 100],
  ["throttle", 32],
] as const)("%s passes nothing until time moves", async ([name, ms], context) => {
  const { origin, path } = await stage(context, name);
  const client = await call(path, "1.1", "/slow");
  const visit = origin.nextVisit();
  client.upload.end();
  await until(() => vi.getTimerCount() > 0);
  expect(await Promise.race([visit, "held"])).toBe("held");
  vi.advanceTimersByTime(ms);
  await visit;
});

test("connection-limit gives up the idlest of four for a fifth", async (context) => {
  const scene = await stage(context, "connection-limit");
  const [oldest, idlest] = [await liveStream(scene), await liveStream(scene)];
  await liveStream(scene);
  await liveStream(scene);
  await pass(oldest, "busy");
  await liveStream(scene);
  expect(await idlest.client.outcome).toBe("broken");
  await pass(oldest, "still here");
  expect(scene.path.faultCount()).toBe(1);
});

test("refused refuses", async (context) => {
  const { path } = await stage(context, "refused");
  await expect(echo(path, "a")).rejects.toMatchObject({ code: "ECONNREFUSED" });
});

test("no-answer reads a request and sends nothing", async (context) => {
  const socket = await dial((await stage(context, "no-answer")).path);
  await once(socket.resume().end("GET /echo HTTP/1.1\r\nHost: a\r\n\r\n"), "close");
  expect(socket.bytesRead).toBe(0);
});

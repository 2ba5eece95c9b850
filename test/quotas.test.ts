import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { SERVICE_PATH } from "../reference-impl/carriers/http/routes.js";
import { TextBuffer } from "../reference-impl/client/index.js";
import { createServer } from "../reference-impl/server/index.js";
import { answerOf, call, exchange, open } from "./calls.js";
import { towline } from "./cli.js";
import { barrier, journal, startClient, startServer } from "./pair.js";

const EXHAUSTED = { status: 429, code: "resource_exhausted" };
const logger = { debug() {}, info() {}, warn() {} };
const start = (quotas, more) => startServer({ authenticate: ({ token }) => token, logger, quotas, ...more });

function freezeClock() {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
}

test("sessions are bounded for each principal and in all, and a close makes room", async () => {
  const { url } = await start({ sessions: 3, sessionsPerPrincipal: 2 });
  const [{ key }] = [await open(url, "ada"), await open(url, "ada")];
  expect(await open(url, "ada")).toMatchObject({ ...EXHAUSTED, message: expect.stringMatching(/principal/) });
  expect((await open(url, "bob")).status).toBe(200);
  expect(await open(url, "eve")).toMatchObject({ ...EXHAUSTED, message: expect.stringMatching(/server's/) });
  await call(url, "Append", { key, attachment: 1, batch: { close: {} } }, "ada");
  expect((await open(url, "ada")).status).toBe(200);
});

test("opens past the rate are told when to come back", async () => {
  freezeClock();
  const { url } = await start({ opensPerSecond: 0.2 });
  for (const _ of [1, 2]) expect((await open(url, "ada")).status).toBe(200);
  const refused = await open(url, "ada");
  expect(refused).toMatchObject(EXHAUSTED);
  expect(refused.headers.get("retry-after")).toBe("1");
  expect((await open(url, "bob")).status).toBe(200);
  vi.advanceTimersByTime(5000);
  expect((await open(url, "ada")).status).toBe(200);
});

test("signals that move nothing on are limited, and frames are not", async () => {
  freezeClock();
  const { url } = await start({ signalsPerSecond: 1 });
  const { key } = await open(url, "ada");
  const append = async (batch) => (await call(url, "Append", { key, attachment: 1, batch }, "ada")).batch;
  for (let i = 1; i <= 20; i++)
    expect(await append({ frames: [{ sequence: i, channel: 1 }] })).toEqual({ ack: i });
  expect(await append({ blocked: [1, 3, 5, 7] })).toEqual({ ack: 20 });
  expect((await append({ blocked: [1, 3, 5, 7, 9] })).close.code).toBe("CODE_RESOURCE_EXHAUSTED");
});

test("a cancelled task counts until its handler returns, across the principal's sessions", async () => {
  const [started, release, returned] = [barrier(), barrier(), barrier()];
  const task = async ({ prompt, say }) => {
    if (prompt !== "stubborn") return say("done");
    started.resolve();
    await release;
    setImmediate(returned.resolve);
  };
  const { url } = await start({ tasksPerPrincipal: 1 }, { task });
  const [first, second, other] = await Promise.all(
    ["ada", "ada", "bob"].map((token) => startClient(url, { token })),
  );
  answerOf(first.client.task("stubborn")).catch(() => {});
  await started;
  await first.client.close();
  await expect(answerOf(second.client.task(""))).rejects.toMatchObject({ code: "resource_exhausted" });
  expect(await answerOf(other.client.task(""))).toBe("done");
  release.resolve();
  await returned;
  expect(await answerOf(second.client.task(""))).toBe("done");
});

test.for([
  ["heldBytesPerPrincipal", "ada", /principal's sessions/],
  ["heldBytes", "bob", /server's sessions/],
])("past %s, the heaviest session goes and the others stay", async ([name, second, reason]) => {
  const quotas = { heldBytes: 2 ** 30, heldBytesPerPrincipal: 2 ** 30, [name]: 1_000_000 };
  const { url } = await start(quotas, { complete: () => "kept" });
  const { key } = await open(url, "ada");
  const frames = exchange(1, "document", [{ snapshot: { version: 1, text: "x".repeat(400_000) } }]);
  expect((await call(url, "Append", { key, attachment: 1, batch: { frames } }, "ada")).batch).toEqual({
    ack: 2,
  });
  const poll = (batch) => call(url, "Poll", { key, attachment: 1, batch }, "ada");
  const held = poll({});
  const { client, states } = await startClient(url, { token: second });
  const document = client.open(new TextBuffer("file:///b", "x".repeat(200_000)));
  expect((await held).batch.close).toEqual({
    code: "CODE_RESOURCE_EXHAUSTED",
    message: expect.stringMatching(reason),
  });
  expect((await document.complete(0)).text).toBe("kept");
  expect(states.items.filter(({ error }) => error)).toEqual([]);
});

test("diffs that a slow log has yet to take count, even once their session is gone", async () => {
  const [stuck, release, errors] = [barrier(), barrier(), journal()];
  const append = async () => {
    stuck.resolve();
    await release;
    return [1];
  };
  const { url } = await start(
    { heldBytesPerPrincipal: 1_000_000 },
    { diffs: { append }, onError: errors.add },
  );
  const diff = { kind: "create", path: "a", hunks: `@@ -0,0 +1 @@\n+${"x".repeat(300_000)}\n` };
  const [first, second] = await Promise.all([1, 2].map(() => startClient(url, { token: "ada" })));
  first.client.recordDiff("w", diff).catch(() => {});
  await stuck;
  await first.client.close();
  const recorded = second.client.recordDiff("w", diff);
  expect((await errors.until(() => true)).code).toBe("resource_exhausted");
  release.resolve();
  expect(await recorded).toBe(1);
});

/** Starts a request, sends part of its body, and resolves to the refusal that it gets. */
async function stall(url, bytes) {
  const headers = { "content-type": "application/json", authorization: "Bearer ada" };
  const stalled = request(`${url}${SERVICE_PATH}Append`, { method: "POST", headers }).on("error", () => {});
  stalled.write(" ".repeat(bytes));
  const [response] = await once(stalled, "response");
  return { status: response.statusCode, ...(await json(response)) };
}

test("the oldest request that is still being authenticated makes room for a new one", async () => {
  const asked = journal();
  const authenticate = ({ token }) => (token === "ada" ? new Promise(() => asked.add(token)) : token);
  const { url } = await start({ pendingRequests: 1 }, { authenticate });
  const stalled = stall(url, 1);
  await asked.until(() => true);
  expect((await open(url, "bob")).status).toBe(200);
  expect(await stalled).toMatchObject(EXHAUSTED);
});

test.for([
  [{ pendingMs: 1 }, /did not come within/],
  [{ pendingBytes: 100 }, /unfinished requests hold/],
])("an unfinished request is refused under %j", async ([quotas, reason]) => {
  const { url } = await start(quotas);
  expect(await stall(url, 200)).toMatchObject({ ...EXHAUSTED, message: expect.stringMatching(reason) });
});

test("a quota that is misspelt or not positive is an error", async () => {
  const make = (quotas) => () => createServer({ authenticate: () => "ada", quotas });
  expect(make({ session: 1 })).toThrow(/no quota named session\b.*sessionsPerPrincipal/);
  expect(make({ sessions: Number.NaN })).toThrow(/above 0/);
  expect((await towline(["serve", "--quota", "sessions=0"]).done).status).toBe(2);
});

import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { echo, finish } from "../testing/client.js";
import { openStream, roundTrip, stage, untilFault } from "../testing/scene.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

describe.for(["1.1", "2"] as const)("over HTTP/%s", (version) => {
  test.for([
    ["stream-age", "broken"],
    ["stream-early-end", "ended"],
  ] as const)("%s leaves a busy stream %s after 1 s", async ([name, outcome], context) => {
    const { client, server } = await openStream(await stage(context, name), version);
    for (const text of ["a", "b"]) {
      server.response.write(text);
      await client.inbox.waitFor(text);
      vi.advanceTimersByTime(500);
    }
    expect(await finish(client)).toMatchObject({ status: 200, text: "ab", outcome });
  });

  test("stream-cut-at-once passes no byte of a stream", async (context) => {
    const { client, server } = await openStream(await stage(context, "stream-cut-at-once"), version);
    server.response.write("a");
    expect(await finish(client)).toMatchObject({ status: 200, text: "", outcome: "broken" });
  });

  test("no-progress delivers the request and no reply", async (context) => {
    const { origin, path } = await stage(context, "no-progress");
    expect(await echo(path, "a", { version })).toMatchObject({ text: "", outcome: "broken" });
    expect(origin.echoed).toMatchObject([{ body: "a" }]);
  });
});

test.for([
  ["drop-replies", 0, "broken"],
  ["truncate", 10, "broken"],
  ["truncate-clean", 10, "ended"],
] as const)("%s passes %i of 20 bytes, once", async ([name, length, outcome], context) => {
  const { origin, path } = await stage(context, name);
  const { body, result } = await untilFault(path);
  expect(await result).toMatchObject({ text: body.slice(0, length), outcome });
  expect(origin.echoed.at(-1)?.body).toBe(body);
  await roundTrip(path);
});

test("swallow-replies delivers a request and leaves the client waiting", async (context) => {
  const { origin, path } = await stage(context, "swallow-replies");
  const { body, result } = await untilFault(path);
  while (!origin.echoed.some((seen) => seen.body === body)) {
    await roundTrip(path);
  }
  await roundTrip(path);
  expect(await Promise.race([result, "waiting"])).toBe("waiting");
});

import type { Transform } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Inbox } from "../testing/client.js";
import { afterBytes, delayed, paced } from "./filters.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout"] }));
afterEach(() => void vi.useRealTimers());

async function textAfter(inbox: Inbox, ms: number): Promise<string> {
  await vi.advanceTimersByTimeAsync(ms);
  return inbox.text;
}

const watch = (filter: Transform) => [filter, new Inbox().watch(filter)] as const;

test("afterBytes shares one budget between directions, and strikes once", async () => {
  const strike = vi.fn();
  const makeFilter = afterBytes(5, strike);
  const [up, sent] = watch(makeFilter());
  const [down, received] = watch(makeFilter());
  up.write("abc");
  down.write("def");
  up.write("g");
  expect([await textAfter(sent, 0), received.text]).toEqual(["abc", "de"]);
  expect(strike).toHaveBeenCalledOnce();
});

test("delayed gives each write the same delay, and the end too", async () => {
  const [filter, inbox] = watch(delayed(100));
  filter.write("a");
  expect(await textAfter(inbox, 50)).toBe("");
  filter.end("b");
  expect(await textAfter(inbox, 50)).toBe("a");
  expect(filter.readableEnded).toBe(false);
  expect(await textAfter(inbox, 50)).toBe("ab");
});

test("paced spreads a large write over time", async () => {
  const [filter, inbox] = watch(paced((bytes) => bytes / 128));
  filter.write("x".repeat(128 * 1024));
  expect(await textAfter(inbox, 512)).toHaveLength(64 * 1024);
  expect(await textAfter(inbox, 512)).toHaveLength(128 * 1024);
});

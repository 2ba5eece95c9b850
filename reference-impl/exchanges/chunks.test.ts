import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../session/terms.js";
import { ChunkWriter } from "./chunks.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Writes a token after each gap, on virtual time. Gives each message as the milliseconds that its tokens waited. */
function waits(gaps) {
  const deferred = [];
  const written = [];
  const messages = [];
  const owner = { terms: { limits: DEFAULT_LIMITS }, defer: (produce) => deferred.push(produce) };
  const writer = new ChunkWriter({ owner }, ({ text }) =>
    messages.push(written.splice(0, text.length).map((at) => performance.now() - at)),
  );
  for (const gap of gaps) {
    vi.advanceTimersByTime(gap);
    written.push(performance.now());
    writer.write("x");
    for (const produce of deferred.splice(0)) produce();
  }
  vi.runAllTimers();
  expect(written).toEqual([]);
  return messages;
}

test.each([0, 1, 2, 3, 4, 5, 7, 9])(
  "with tokens %i ms apart, the first never waits, and none over 10 ms",
  (gap) => {
    const messages = waits(Array(100).fill(gap));
    expect(messages[0]).toEqual([0]);
    expect(Math.max(...messages.flat())).toBeLessThanOrEqual(10);
    expect(messages.length).toBeLessThan(55);
  },
);

test("a steady stream leaves with the last token that comes in time, not on the timer", () => {
  expect(waits(Array(20).fill(4)).at(-2)).toEqual([8, 4, 0]);
});

test.each([
  ["is slow", Array(20).fill(20)],
  ["is slow, with a late token before each punctual one", Array(10).fill([36, 4]).flat()],
])("no token waits in a stream that %s", (_name, gaps) => {
  expect(waits(gaps)).toEqual(gaps.map(() => [0]));
});

import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Origin } from "../testing/origin.js";
import { roundTrip, stage, untilFault } from "../testing/scene.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterEach(() => void vi.useRealTimers());

const bodies = (origin: Origin) => origin.echoed.map(({ body }) => body);

test("duplicate delivers a request twice, and its reply once", async (context) => {
  const { origin, path } = await stage(context, "duplicate");
  const { body, result } = await untilFault(path);
  expect(await result).toMatchObject({ text: body });
  expect(bodies(origin).slice(-2)).toEqual([body, body]);
});

test("replay delivers the first request again after later ones", async (context) => {
  const { origin, path } = await stage(context, "replay");
  await (await untilFault(path)).result;
  vi.useRealTimers();
  await expect
    .poll(() => bodies(origin).lastIndexOf(bodies(origin)[0] ?? ""), { timeout: 60_000 })
    .toBeGreaterThan(1);
});

test("overtake lets the next request arrive first", async (context) => {
  const { origin, path } = await stage(context, "overtake");
  const { body, result } = await untilFault(path);
  await roundTrip(path);
  expect(await result).toMatchObject({ text: body });
  expect(bodies(origin).slice(-2)).toEqual(["barrier", body]);
});

test("overtake does not hold a request for ever when none follows", async (context) => {
  const { path } = await stage(context, "overtake");
  vi.useRealTimers();
  const { body, result } = await untilFault(path);
  expect(await result).toMatchObject({ text: body });
});

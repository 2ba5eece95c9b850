import fc from "fast-check";
import { expect, test } from "vitest";
import { FAULTS } from "../peer/faults.js";
import { HarnessError, Violation } from "../watch.js";
import { schedules } from "./generate.js";
import { isSchedule, type Schedule } from "./schedule.js";
import { search } from "./search.js";

const arbitrary = schedules(
  { verbs: ["edit"], during: ["produce"], endings: [["cancel"]], twists: [], faults: FAULTS, faultEvery: 2 },
  ["poll"],
);

function find(play: (schedule: Schedule, patienceMs: number) => Promise<void>) {
  return search({
    schedules: arbitrary,
    examples: [],
    count: 200,
    shrinks: true,
    seed: 1,
    patienceMs: 9000,
    play,
  });
}

test("schedules hold awkward text and every fault, and survive being saved", () => {
  const sample = fc.sample(arbitrary, { seed: 1, numRuns: 50 });
  const steps = sample.flatMap((schedule) => schedule.steps);
  const text = steps.flatMap((step) => step.text ?? []).join("");
  for (const awkward of ["😀", "\r\n", "\ufeff", "\u2028", "\0"]) {
    expect(text).toContain(awkward);
  }
  expect(new Set(steps.map(({ fault }) => fault))).toEqual(new Set([undefined, ...FAULTS]));
  expect(sample.every((schedule) => isSchedule(JSON.parse(JSON.stringify(schedule))))).toBe(true);
  expect(isSchedule({ steps: [{ do: "explode", document: 0 }] })).toBe(false);
});

test("a failure shrinks to the steps and the character that cause it", async () => {
  const found = await find(async ({ steps }) => {
    if (
      steps.some((step) => step.text?.join("").includes("😀")) &&
      steps.some(({ fault }) => fault === "cut")
    ) {
      throw new Violation("SES-5", "", "");
    }
  });
  expect(found?.schedule.steps.length).toBeLessThanOrEqual(2);
  expect(found?.schedule.steps.flatMap(({ fault }) => fault ?? [])).toEqual(["cut"]);
  expect(found?.schedule.steps.flatMap(({ text }) => text ?? [])).toContain("😀");
});

test("a schedule that fails only for lack of patience is not reported", async () => {
  const found = await find(async ({ steps }, patienceMs) => {
    if (steps.length >= 5 || patienceMs < 9000) {
      throw new Violation("SES-5", "", "");
    }
  });
  expect(found?.schedule.steps.length).toBeGreaterThanOrEqual(5);
});

test("a harness error is not taken for a failure", async () => {
  await expect(find(() => Promise.reject(new HarnessError("gone")))).rejects.toThrow(HarnessError);
});

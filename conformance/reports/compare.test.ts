import { expect, test } from "vitest";
import { compareReports, isWorse } from "./compare.js";

function report(outcome, error) {
  const [status, rule] = outcome?.split("/") ?? [];
  const checks = status ? [{ id: "a", network: "cut", status, failure: rule && { rule } }] : [];
  return { verdict: "fail", role: "client", error, checks };
}

test.for([
  ["pass", "pass", undefined],
  ["fail/A-1", "fail/A-1", undefined],
  ["pass", "fail/A-1", "broken"],
  ["fail/A-1", "fail/A-2", "broken"],
  [undefined, "harness error", "broken"],
  ["fail/A-1", "pass", "fixed"],
  ["fail/A-1", "not exercised", "no longer judged"],
  ["pass", undefined, "no longer judged"],
  ["pass", "warning/A-3", "changed"],
  [undefined, "pass", "changed"],
])("from %s to %s is %s", ([was, is, kind]) => {
  const [before, after] = [report(was), report(is)];
  const changes = compareReports(before, after);
  expect(changes.map((change) => change.kind)).toEqual(kind ? [kind] : []);
  expect(isWorse(before, after, changes)).toBe(kind === "broken");
});

test("a run that now ends early is worse, though no check failed", () => {
  expect(isWorse(report("pass"), report(undefined, "The adapter exited"), [])).toBe(true);
});

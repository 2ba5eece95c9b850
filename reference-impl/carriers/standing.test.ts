import { expect, test } from "vitest";
import { TowlineError } from "../session/errors.js";
import { DEFAULT_TIMERS } from "../session/terms.js";
import { Standing } from "./standing.js";

const error = new TowlineError("connection_lost", "reset");

/** A carrier's record after ten failures at time 0, with `framesBetween` getting through elsewhere before each. */
function afterFailures({ answered, framesBetween }) {
  const standing = new Standing({ name: "duplex" }, 0, DEFAULT_TIMERS);
  for (let i = 1; i <= 10; i++)
    standing.failed({ error, answered, proven: false, silent: false, frames: i * framesBetween }, 0);
  return standing;
}

test("while the session advances, a carrier that is cut is tried again at once, but not as a move up", () => {
  const standing = afterFailures({ answered: true, framesBetween: 1 });
  expect(standing.retryAt(false)).toBe(0);
  expect(standing.retryAt(true)).toBeGreaterThan(60_000);
});

test.each([
  ["nothing gets through", { answered: true, framesBetween: 0 }],
  ["it never answers", { answered: false, framesBetween: 1 }],
])("a carrier backs off if %s", (_name, path) => {
  expect(afterFailures(path).retryAt(false)).toBeGreaterThan(1000);
});

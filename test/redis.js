import { onTestFinished, test } from "vitest";
import { Fleet } from "../bench/load/fleet.js";
import { findServer } from "../conformance/networks/programs/child-program.js";

/** Outside CI, gives the reason to skip a test that needs these programs, if there is one. */
function lacking(...programs) {
  const missing = programs.filter((name) => !findServer(name));
  return missing.length > 0 && !process.env.CI ? `install it: apt install ${missing.join(" ")}` : undefined;
}

/** Defines the tests that need these programs, or one skipped test that says how to get them. */
export function needing(programs, define) {
  const reason = lacking(...programs);
  if (reason) test.skip(`tests that need ${programs.join(" and ")} (${reason})`, () => {});
  else define();
}

/** A real Redis, which ends with the test. */
export function startRedis(...flags) {
  const fleet = new Fleet();
  onTestFinished(() => fleet.close());
  return fleet.redis(...flags);
}

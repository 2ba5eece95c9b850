import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { folder } from "../../test/workspace.js";
import { checkDiff } from "../exchanges/diffs/diff.js";
import { hunksBetween } from "./hunks.js";

/** Has one run of Git apply the hunks of every pair, at exactly the lines that they name. */
function expectGitApplies(pairs) {
  const { root, read } = folder(Object.fromEntries(pairs.map(([before], i) => [i, before])));
  const patches = pairs.map(([before, after], i) => {
    const hunks = hunksBetween(before, after);
    checkDiff({ id: "id", kind: "modify", path: "f", hunks });
    return hunks && `diff --git a/${i} b/${i}\n--- a/${i}\n+++ b/${i}\n${hunks}`;
  });
  const args = ["-c", "core.autocrlf=false", "apply", "--verbose", "--whitespace=nowarn"];
  const { status, stderr } = spawnSync("git", args, { cwd: root, input: patches.join(""), encoding: "utf8" });
  expect(stderr).not.toMatch(/offset|error/);
  expect(status).toBe(0);
  for (const [i, [, after]] of pairs.entries()) expect(read(`${i}`)).toBe(after);
}

test("git apply accepts the hunks between any two texts", () => {
  const piece = fc.constantFrom(
    "a\n",
    "b\n",
    "c\r\n",
    "\n",
    "\r",
    "\ufeff",
    "😀",
    "-- x\n",
    "\\ y\n",
    "\u2028",
    "@@ \n",
  );
  const kept = piece.map((text) => [text, text]);
  const changed = fc.tuple(fc.option(piece, { nil: "", freq: 2 }), fc.option(piece, { nil: "", freq: 2 }));
  const step = fc.oneof({ arbitrary: kept, weight: 6 }, { arbitrary: changed, weight: 1 });
  const pair = fc
    .array(step, { maxLength: 80, size: "max" })
    .map((steps) => [0, 1].map((side) => steps.map((both) => both[side]).join("")));
  const edges = ["", "\n", "a", "a\n", "a\r\n", "\ufeff", "\ufeffa\r\nb"];
  expectGitApplies([
    ...edges.flatMap((a) => edges.map((b) => [a, b])),
    ...fc.sample(pair, { seed: 1, numRuns: 500 }),
  ]);
});

test("a rewrite that is too costly to minimise still applies, and spares the common ends", () => {
  const text = (stride) => Array.from({ length: 50_000 }, (_, i) => `${(i * stride) % 50_021}\n`).join("");
  const [before, after] = [7, 11].map((stride) => `${"same\n".repeat(9)}${text(stride)}end`);
  expectGitApplies([[before, after]]);
  expect(hunksBetween(before, after)).toMatch(/^@@ -8,/);
});

test("changes that are far apart get a hunk each", () => {
  const middle = "x\n".repeat(7);
  expect(hunksBetween(`a\n${middle}b\n`, `A\n${middle}B\n`).match(/^@@.*/gm)).toEqual([
    "@@ -1,4 +1,4 @@",
    "@@ -6,4 +6,4 @@",
  ]);
});

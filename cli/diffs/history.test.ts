import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkDiff } from "../../reference-impl/exchanges/diffs/diff.js";
import { hunksBetween } from "../../reference-impl/tools/hunks.js";
import { scratchFolder } from "../../test/cli.js";
import { GIT_ENV, readTree, skipWithoutGit, writeTree } from "../../test/trees.js";
import { history } from "./history.js";

const RUNS = Number(process.env.HISTORY_RUNS ?? 150);
const NAMES = ["a", "b", "dir/c", 'sp ace/"q"\\\t\n\x1b é😀', "-- b/x "];
const LINES = ["x\n", "y\r\n", "\n", "\ufeffz\0\n", "--- a/a\n", "\\ slash\n", "@@ -1 +1 @@\n", "no end"];

const lines = fc.array(fc.constantFrom(...LINES), { maxLength: 3 });
const file = fc.record({
  text: fc.tuple(fc.constantFrom(0, 0, 2, 30), lines).map(([count, last]) => {
    return Array.from({ length: count }, (_, i) => `line ${i}\n`).join("") + last.join("");
  }),
  executable: fc.boolean(),
});
const step = fc.record({
  kind: fc.constantFrom("modify", "modify", "modify", "chmod", "rename", "rename", "delete"),
  path: fc.constantFrom(...NAMES),
  to: fc.constantFrom(...NAMES),
  at: fc.nat(32),
  removed: fc.nat(3),
  added: lines,
  file,
});

/** Makes the step's change to `tree`, and gives its diff. Where there is no file, it makes one. */
function perform(tree, { kind, path, to, at, removed, added, file }) {
  const before = tree[path];
  if (!before) {
    tree[path] = file;
    return { kind: "create", path, hunks: hunksBetween("", file.text), executable: file.executable };
  }
  const { text, executable } = before;
  delete tree[path];
  if (kind === "delete") return { kind, path, hunks: hunksBetween(text, ""), executable };
  const edited = text
    .split(/(?<=\n)/)
    .toSpliced(at, removed, ...added)
    .join("");
  const hunks = hunksBetween(text, edited);
  if (kind === "rename" && to !== path && !tree[to]) {
    tree[to] = { text: edited, executable };
    return { kind, path: to, oldPath: path, hunks, executable };
  }
  const chmod = kind === "chmod" || hunks === "";
  tree[path] = chmod ? { text, executable: !executable } : { text: edited, executable };
  return { kind: "modify", path, hunks: chmod ? "" : hunks, executable: tree[path].executable };
}

async function render(diffs, warn = expect.unreachable) {
  const logged = diffs.map((diff, i) => ({ ...diff, id: "id", version: i + 1, recordedAt: new Date(0) }));
  logged.forEach(checkDiff);
  let text = "";
  for await (const piece of history(() => logged, warn)) text += piece;
  return text;
}

test("one run of git apply turns the first tree into the last, whatever the history", async ({ skip }) => {
  skipWithoutGit(skip);
  const start = fc.dictionary(fc.constantFrom(...NAMES), file, { noNullPrototype: true });
  const property = fc.asyncProperty(
    start,
    fc.array(step, { maxLength: 16, size: "max" }),
    async (first, steps) => {
      const tree = { ...first };
      const input = await render(steps.map((next) => perform(tree, next)));
      const cwd = writeTree(scratchFolder(), first);
      if (/^diff /m.test(input)) execFileSync("git", ["apply"], { cwd, input, env: GIT_ENV, stdio: "pipe" });
      expect(readTree(cwd)).toEqual(tree);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: RUNS });
});

test("a file that is changed and then moved is shown step by step, and applied as one sum", async () => {
  expect(
    await render([
      { kind: "modify", path: "a", hunks: hunksBetween("1\n", "2\n") },
      { kind: "rename", path: "b", oldPath: "a", hunks: "" },
    ]),
  ).toBe(`# version 1, 1970-01-01T00:00:00.000Z, applied as part of a sum below
# diff --git a/a b/a
# --- a/a
# +++ b/a
# @@ -1,1 +1,1 @@
# -1
# +2
# version 2, 1970-01-01T00:00:00.000Z, applied as part of a sum below
# diff --git a/a b/b
# rename from a
# rename to b
# the sum of versions 1, 2
diff --git a/a b/b
rename from a
rename to b
--- a/a
+++ b/b
@@ -1,1 +1,1 @@
-1
+2
`);
});

test("diffs with an unrecorded change between them are not summed, and the user is told", async () => {
  const warnings = [];
  const diffs = [
    { kind: "modify", path: "a", hunks: hunksBetween("1\n", "2\n") },
    { kind: "delete", path: "a", hunks: hunksBetween("3\n", "") },
  ];
  expect(await render(diffs, (message) => warnings.push(message))).not.toMatch(/the sum of/);
  expect(warnings).toEqual(["a was also changed outside the log, so versions 1, 2 cannot be replayed"]);
});

import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openSqliteDiffLog } from "../reference-impl/server/index.js";
import { MAIN, scratchFolder, towline } from "./cli.js";
import { sampleDiff } from "./diff-log-contract.js";
import { GIT_ENV, readTree, skipWithoutGit } from "./trees.js";

const ODD = "\ufeff\x1b]0;title\x07 \0 \u202e\r\n";
const ODD_DIFF = {
  id: "odd",
  kind: "create",
  path: "\x1b[2J.txt",
  hunks: `@@ -0,0 +1 @@\n+${ODD}`,
  executable: true,
};

/** A store that holds each `[principal, workspace, diffs]`. */
async function store(...logs) {
  const data = scratchFolder();
  const log = await openSqliteDiffLog(data);
  for (const [principal, workspace, diffs] of logs) await log.append({ principal, workspace }, diffs);
  await log.close();
  return { data, diffs: (args = [], cwd?) => towline(["diffs", "--data", data, ...args], { cwd }).done };
}

test("piped, the patch has the exact bytes, and as JSON it has the same text", async ({ skip }) => {
  skipWithoutGit(skip);
  const { diffs } = await store(["owner", "project", [sampleDiff("a"), ODD_DIFF]]);
  const { bytes, stderr } = await diffs(["--after", "1"]);
  expect(stderr).toBe("towline: showing the only workspace, project\n");
  const cwd = scratchFolder();
  execFileSync("git", ["apply"], { cwd, input: bytes, env: GIT_ENV, stdio: "pipe" });
  expect(readTree(cwd)).toEqual({ [ODD_DIFF.path]: { text: ODD, executable: true } });
  const { stdout } = await diffs(["--after", "1", "--json"]);
  expect(stdout.trimEnd()).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(JSON.parse(stdout)).toMatchObject({ ...ODD_DIFF, version: 2, patch: expect.stringContaining(ODD) });
});

test("at a terminal, escapes are written out", async ({ skip }) => {
  const { stdout: version } = spawnSync("script", ["--version"], { encoding: "utf8" });
  skip(!process.env.CI && !version?.includes("util-linux"), "install `script`, from util-linux");
  const { data } = await store(["owner", "\x1b[8m", [ODD_DIFF]]);
  const command = `"${process.execPath}" "${MAIN}" diffs --data "${data}"`;
  const screen = execFileSync("script", ["-qec", `${command} && ${command} --list`, "/dev/null"], {
    encoding: "utf8",
  });
  expect(screen).toContain("\\u001b]0;title\\u0007");
  expect(screen.replace(/[\t\r\n]/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("a workspace is found by its folder, through a link, or by its name", async () => {
  const folder = realpathSync(scratchFolder());
  const link = join(scratchFolder(), "link");
  symlinkSync(folder, link);
  const { diffs } = await store(
    ["ada", folder, [sampleDiff("mine")]],
    ["ada", "shared", [sampleDiff("hers")]],
    ["bob", "shared", [sampleDiff("his")]],
  );
  const results = await Promise.all([
    diffs([], folder),
    diffs(["--workspace", `${link}/`]),
    diffs(["--workspace", "shared", "--principal", "bob"]),
    diffs(["--list"]),
    diffs(["--workspace", "shared"]),
    diffs([], scratchFolder()),
    diffs(["--after", "-1"]),
  ]);
  expect(results).toMatchObject([
    { status: 0, stdout: expect.stringContaining("+mine") },
    { status: 0, stdout: expect.stringContaining("+mine") },
    { status: 0, stdout: expect.stringContaining("+his") },
    { status: 0, stdout: `${folder}\tada\nshared\tada\nshared\tbob\n` },
    { status: 1, stdout: "", stderr: expect.stringContaining("--principal") },
    { status: 1, stdout: "", stderr: expect.stringContaining("--list") },
    { status: 2, stdout: "" },
  ]);
});

test("reading where there is no log says so, and makes none", async () => {
  const folder = scratchFolder();
  const result = await towline(["diffs"], { env: { TOWLINE_DATA: join(folder, "data") } }).done;
  expect(result).toMatchObject({
    status: 1,
    stderr: `towline: there is no diff log in ${join(folder, "data")}\n`,
  });
  expect(readdirSync(folder)).toEqual([]);
});

test("a reader that stops early is no error", async () => {
  const { data } = await store(["owner", "w", Array.from({ length: 5000 }, (_, i) => sampleDiff(`d${i}`))]);
  const { child, done } = towline(["diffs", "--data", data, "--workspace", "w"]);
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await done).toMatchObject({ status: 0, stderr: "" });
});

import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import Driver from "libsql/promise";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../test/cli.js";
import { diffLogContract, readAll, sampleDiff } from "../../../test/diff-log-contract.js";
import { openSqliteDiffLog } from "./sqlite.js";
import { openDatabase } from "./sqlite-file.js";

const KEY = { principal: "ada", workspace: "project" };

diffLogContract("SQLite", () => {
  const folder = scratchFolder();
  return () => openSqliteDiffLog(folder);
});

async function open(folder, options?) {
  const log = await openSqliteDiffLog(folder, options);
  onTestFinished(() => log.close());
  return log;
}

function alter(folder, sql) {
  const database = new Database(join(folder, "diffs.sqlite"));
  database.exec(sql);
  database.close();
}

test("a commit waits for the disk, and the format is recorded", async () => {
  const database = await openDatabase(scratchFolder(), false);
  onTestFinished(() => database.close());
  const pragma = async (name) => (await database.prepare(`PRAGMA ${name}`)).get([])[name];
  expect(await pragma("journal_mode")).toBe("wal");
  expect(await pragma("synchronous")).toBe(2);
  expect(await pragma("fullfsync")).toBe(1);
  expect(await pragma("user_version")).toBe(1);
});

test("appends that wait together share one commit", async () => {
  const log = await open(scratchFolder());
  const exec = vi.spyOn(Driver.prototype, "exec");
  onTestFinished(() => exec.mockRestore());
  const keys = Array.from({ length: 100 }, (_, i) => ({ ...KEY, workspace: `w${i}` }));
  await Promise.all(keys.map((key) => log.append(key, [sampleDiff("a")])));
  expect(exec.mock.calls.flat()).toEqual(["BEGIN IMMEDIATE", "COMMIT"]);
  expect(await log.keys()).toEqual(keys);
});

test("a write that fails records nothing, and the next one works", async () => {
  const folder = scratchFolder();
  const log = await open(folder);
  alter(
    folder,
    `CREATE TRIGGER t BEFORE INSERT ON diffs WHEN NEW.id = '"b"' BEGIN SELECT RAISE(ABORT, 'no room'); END`,
  );
  await expect(log.append(KEY, ["a", "b"].map(sampleDiff))).rejects.toThrow(/no room/);
  expect(await log.keys()).toEqual([]);
  alter(folder, "DROP TRIGGER t");
  expect(await log.append(KEY, ["b", "a"].map(sampleDiff))).toEqual([1, 2]);
});

test.skipIf(process.platform === "win32")("its folder and files are for their owner alone", async () => {
  const folder = join(scratchFolder(), "a b?#%", "data");
  await (await open(folder)).append(KEY, [sampleDiff("a")]);
  const modes = [".", ...readdirSync(folder)].map((name) => statSync(join(folder, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
});

test.each([
  [
    "a newer format",
    /format 2.*Upgrade/,
    (at) => alter(at, "PRAGMA application_id = 0x546f776c; PRAGMA user_version = 2"),
  ],
  ["another program's database", /another program/, (at) => alter(at, "CREATE TABLE notes (text)")],
  [
    "a file that is no database",
    /not a database/,
    (at) => writeFileSync(join(at, "diffs.sqlite"), "notes\n".repeat(99)),
  ],
])("%s is refused and left as it was", async (_, message, make) => {
  const folder = scratchFolder();
  make(folder);
  const before = readFileSync(join(folder, "diffs.sqlite"));
  for (const readOnly of [false, true]) await expect(open(folder, { readOnly })).rejects.toThrow(message);
  expect(readFileSync(join(folder, "diffs.sqlite"))).toEqual(before);
  expect(readdirSync(folder)).toEqual(["diffs.sqlite"]);
});

test("a path that cannot hold a log is named", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "diffs.sqlite"));
  await expect(open(folder)).rejects.toThrow(`cannot use ${join(folder, "diffs.sqlite")}`);
});

test("a reader makes nothing, follows a writer, and cannot write", async () => {
  const folder = scratchFolder();
  for (const place of [folder, join(folder, "absent")])
    await expect(open(place, { readOnly: true })).rejects.toMatchObject({ code: "not_found" });
  expect(readdirSync(folder)).toEqual([]);
  const writer = await open(folder);
  const reader = await open(folder, { readOnly: true });
  await writer.append(KEY, [sampleDiff("a")]);
  expect(await readAll(reader, KEY)).toMatchObject([sampleDiff("a")]);
  await expect(reader.append(KEY, [sampleDiff("b")])).rejects.toThrow(/readonly/);
});

test("servers that start at once on a new folder share one log", async () => {
  for (let round = 0; round < 10; round++) {
    const folder = scratchFolder();
    const logs = await Promise.all([1, 2, 3, 4].map(() => open(folder)));
    const versions = await Promise.all(logs.map((log, i) => log.append(KEY, [sampleDiff(`d${i}`)])));
    expect(versions.flat().sort()).toEqual([1, 2, 3, 4]);
  }
});

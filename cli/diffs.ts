import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import type { DiffLog, LogKey } from "../reference-impl/exchanges/diffs/log.js";
import { openRedisDiffLog } from "../reference-impl/server/diff-logs/redis.js";
import { openSqliteDiffLog } from "../reference-impl/server/diff-logs/sqlite.js";
import { dataOption, redisOption } from "./data-option.js";
import { history } from "./diffs/history.js";
import { gitName, patchWriter } from "./diffs/patch.js";
import { printable } from "./terminal.js";

interface DiffsFlags {
  readonly data: string;
  readonly redis?: string;
  readonly workspace?: string;
  readonly principal?: string;
  readonly after?: number;
  readonly list?: boolean;
  readonly json?: boolean;
}

function parseVersion(text: string): number {
  if (!/^\d{1,10}$/.test(text)) throw new InvalidArgumentError("A version is a whole number.");
  return Number(text);
}

function note(message: string): void {
  console.error(`towline: ${printable(message)}`);
}

/** What `printable` writes out is also an escape in JSON, so the values stay the same. */
function jsonLine(value: object): string {
  return `${printable(JSON.stringify(value))}\n`;
}

/** `ask` names a workspace by its real path. Other editors choose their own names, and a folder may be gone by now. */
async function chooseLog(keys: readonly LogKey[], { workspace }: DiffsFlags): Promise<LogKey> {
  const path = resolve(workspace ?? ".");
  const names = [workspace, await realpath(path).catch(() => path)];
  const name = names.find((candidate) => keys.some((key) => key.workspace === candidate));
  const [found, another] = keys.filter((key) => key.workspace === name);
  if (another) throw new Error(`several principals have a log for ${name}: choose one with --principal`);
  if (found) return found;
  if (workspace === undefined && keys.length === 1 && keys[0]) {
    note(`showing the only workspace, ${gitName(keys[0].workspace)}`);
    return keys[0];
  }
  throw new Error(
    `no diffs are recorded for ${workspace ?? path}: towline diffs --list shows the workspaces`,
  );
}

async function* output(log: DiffLog, flags: DiffsFlags): AsyncGenerator<string> {
  const { principal, after, json, list } = flags;
  const keys = (await log.keys()).filter((key) => principal === undefined || key.principal === principal);
  if (list) {
    yield* keys.map((key) =>
      json ? jsonLine(key) : `${gitName(key.workspace)}\t${gitName(key.principal)}\n`,
    );
    return;
  }
  const key = await chooseLog(keys, flags);
  if (json) {
    const write = patchWriter();
    for await (const diff of log.read(key, after)) yield jsonLine({ ...diff, patch: write(diff) });
    return;
  }
  for await (const text of history(() => log.read(key, after), note))
    yield process.stdout.isTTY ? printable(text) : text;
}

async function run(flags: DiffsFlags): Promise<void> {
  const log = flags.redis
    ? await openRedisDiffLog(flags.redis, { readOnly: true })
    : await openSqliteDiffLog(flags.data, { readOnly: true });
  try {
    await pipeline(output(log, flags), process.stdout, { end: false });
  } catch (error) {
    // A reader such as `head` has seen enough.
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
  } finally {
    await log.close();
  }
}

export function diffsCommand(): Command {
  return new Command("diffs")
    .addOption(dataOption())
    .addOption(redisOption("read the log that nodes share in this Redis or Valkey"))
    .option(
      "--workspace <dir>",
      "the workspace's folder or name (default: this folder, or else the only one)",
    )
    .option("--principal <id>", "only this user's logs")
    .option("--after <version>", "only the diffs after this version", parseVersion)
    .addOption(
      new Option("--list", "list the workspaces and their principals").conflicts(["workspace", "after"]),
    )
    .option("--json", "print JSON lines")
    .action(run);
}

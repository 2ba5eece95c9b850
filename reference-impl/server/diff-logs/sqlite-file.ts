import { appendFile, mkdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import type Database from "libsql/promise";
import { messageOf, TowlineError } from "../../session/errors.js";

/** "Towl" in ASCII. SQLite keeps it in the file's header, beside the format version. */
const APPLICATION_ID = 0x546f776c;
const FORMAT_VERSION = 1;

/** Every TEXT column holds JSON, since the driver would cut plain text short at a NUL. */
const SCHEMA = `
  CREATE TABLE logs (
    log INTEGER PRIMARY KEY,
    principal TEXT NOT NULL,
    workspace TEXT NOT NULL,
    UNIQUE (principal, workspace)
  ) STRICT;
  CREATE TABLE diffs (
    log INTEGER NOT NULL REFERENCES logs,
    version INTEGER NOT NULL,
    id TEXT NOT NULL,
    recorded_at INTEGER NOT NULL,
    diff TEXT NOT NULL,
    PRIMARY KEY (log, version),
    UNIQUE (log, id)
  ) STRICT;
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};`;

/** A commit returns only once it is on the disk (DIF-4). On macOS that takes `fullfsync` as well. */
const SETTINGS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;";

/** The part of the driver's prepared statement that the log uses. The driver leaves it untyped. */
export interface Statement<Row = never> {
  get(parameters: readonly unknown[]): Row | undefined;
  all(parameters: readonly unknown[]): Promise<Row[]>;
  run(parameters: readonly unknown[]): unknown;
}

const LOCK_WAIT_MS = 10_000;

/**
 * Repeats `job` while another connection holds the file's lock. SQLite's own `busy_timeout` would wait on one of the
 * driver's few threads, which the holder of the lock may need, and does not cover the change to WAL mode.
 */
export async function whenUnlocked<T>(job: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return await job();
    } catch (error) {
      const busy = String((error as { code?: unknown }).code).startsWith("SQLITE_BUSY");
      if (!busy || performance.now() > deadline) throw error;
      await setTimeout(1 + Math.random() * 4);
    }
  }
}

/**
 * Each of these takes its lock at once. A prepared statement must never be the one that finds the file locked, since the
 * driver would leave it running.
 */
const BEGIN = { write: "BEGIN IMMEDIATE", read: "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 0" };

/** Runs `work` as one transaction. The wait for the disk happens off the event loop. */
export async function transaction<T>(
  database: Database,
  mode: keyof typeof BEGIN,
  work: () => T | Promise<T>,
): Promise<T> {
  try {
    await database.exec(BEGIN[mode]);
    const result = await work();
    await database.exec("COMMIT");
    return result;
  } catch (error) {
    // There may be nothing to roll back: the lock was not had, or SQLite did it already, as on a full disk.
    await database.exec("ROLLBACK").catch(() => {});
    throw error;
  }
}

/** Whether the database has nothing in it yet. Throws if what it has is not a log in this format. */
async function isBlank(database: Database): Promise<boolean> {
  const header: Statement<{ application: number; format: number; objects: number }> = await database.prepare(
    `SELECT application_id AS application, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS objects
     FROM pragma_application_id, pragma_user_version`,
  );
  const found = header.get([]);
  if (found?.application === 0 && found.format === 0 && found.objects === 0) return true;
  if (found?.application !== APPLICATION_ID) throw new Error("it is another program's database");
  if (found.format === FORMAT_VERSION) return false;
  throw new Error(
    `it has format ${found.format}, and this Towline knows only format ${FORMAT_VERSION}. Upgrade Towline`,
  );
}

async function prepare(database: Database, readOnly: boolean): Promise<void> {
  await database.exec(SETTINGS);
  await transaction(database, readOnly ? "read" : "write", async () => {
    if (!(await isBlank(database))) return;
    if (readOnly) throw new Error("no server has written to it yet");
    await database.exec(SCHEMA);
  });
  await database.exec(readOnly ? "PRAGMA query_only = ON" : "PRAGMA journal_mode = WAL");
}

/** Opens the log's file in `directory`. Unless it is only to be read, both are made if need be, for this user alone. */
export async function openDatabase(directory: string, readOnly: boolean): Promise<Database> {
  const path = join(resolve(directory), "diffs.sqlite");
  let database: Database | undefined;
  try {
    if (readOnly) await stat(path);
    else await createPrivately(directory, path);
    const { default: Driver } = await import("libsql/promise");
    const opened = new Driver(path, {});
    database = opened;
    await whenUnlocked(() => prepare(opened, readOnly));
    return opened;
  } catch (cause) {
    database?.close();
    if (readOnly && (cause as NodeJS.ErrnoException).code === "ENOENT")
      throw new TowlineError("not_found", `there is no diff log in ${directory}`, { cause });
    throw new TowlineError("failed_precondition", `cannot use ${path} as a diff log: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/**
 * SQLite gives its side files the mode of this one. A file that exists is not opened, since closing it would drop
 * the locks that SQLite holds on it anywhere in this process.
 */
async function createPrivately(directory: string, path: string): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await appendFile(path, "", { flag: "wx", mode: 0o600 }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
  });
}

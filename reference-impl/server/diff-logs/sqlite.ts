import type Database from "libsql/promise";
import type { Diff, IdentifiedDiff } from "../../exchanges/diffs/diff.js";
import type { DiffLog, LoggedDiff, LogKey } from "../../exchanges/diffs/log.js";
import { TowlineError } from "../../session/errors.js";
import { openDatabase, type Statement, transaction, whenUnlocked } from "./sqlite-file.js";

/** How many diffs a reader holds at once. */
const PAGE_ROWS = 32;

interface Statements {
  readonly findLog: Statement<{ log: number }>;
  readonly addLog: Statement;
  readonly lastVersion: Statement<{ version: number }>;
  readonly findDiff: Statement<{ version: number }>;
  readonly addDiff: Statement;
  readonly page: Statement<{ version: number; id: string; recorded_at: number; diff: string }>;
  readonly keys: Statement<LogKey>;
}

async function prepareStatements(database: Database): Promise<Statements> {
  return {
    findLog: await database.prepare("SELECT log FROM logs WHERE principal = ? AND workspace = ?"),
    addLog: await database.prepare("INSERT OR IGNORE INTO logs (principal, workspace) VALUES (?, ?)"),
    lastVersion: await database.prepare(
      "SELECT version FROM diffs WHERE log = ? ORDER BY version DESC LIMIT 1",
    ),
    findDiff: await database.prepare("SELECT version FROM diffs WHERE log = ? AND id = ?"),
    addDiff: await database.prepare("INSERT INTO diffs VALUES (?, ?, ?, ?, ?)"),
    page: await database.prepare(
      `SELECT version, id, recorded_at, diff FROM diffs JOIN logs USING (log)
       WHERE principal = ? AND workspace = ? AND version > ? ORDER BY version LIMIT ${PAGE_ROWS}`,
    ),
    keys: await database.prepare("SELECT principal, workspace FROM logs ORDER BY log"),
  };
}

function columnsOf({ principal, workspace }: LogKey): string[] {
  return [JSON.stringify(principal), JSON.stringify(workspace)];
}

/** Appends that share one commit. */
interface Group {
  readonly appends: { readonly key: LogKey; readonly diffs: readonly IdentifiedDiff[] }[];
  readonly versions: Promise<number[][]>;
}

class SqliteDiffLog implements DiffLog {
  readonly #database: Database;
  readonly #statements: Statements;
  /** The last job in line. Jobs take turns, so that no reader sees a diff that is not yet committed. */
  #last: Promise<unknown> = Promise.resolve();
  /** The group that has not had its turn yet, and so can still grow. */
  #waiting: Group | undefined;
  #closed: Promise<void> | undefined;

  constructor(database: Database, statements: Statements) {
    this.#database = database;
    this.#statements = statements;
  }

  async append(key: LogKey, diffs: readonly IdentifiedDiff[]): Promise<number[]> {
    this.#checkOpen();
    if (diffs.length === 0) return [];
    this.#waiting ??= this.#startGroup();
    const { appends, versions } = this.#waiting;
    const place = appends.push({ key, diffs }) - 1;
    return (await versions)[place] ?? [];
  }

  async *read(key: LogKey, after = 0): AsyncGenerator<LoggedDiff> {
    for (let last = after, more = true; more; ) {
      const rows = await this.#reading(() => this.#statements.page.all([...columnsOf(key), last]));
      for (const { version, id, recorded_at, diff } of rows) {
        yield {
          ...(JSON.parse(diff) as Diff),
          id: JSON.parse(id),
          version,
          recordedAt: new Date(recorded_at),
        };
        last = version;
      }
      more = rows.length === PAGE_ROWS;
    }
  }

  async keys(): Promise<LogKey[]> {
    const rows = await this.#reading(() => this.#statements.keys.all([]));
    return rows.map((row) => ({
      principal: JSON.parse(row.principal),
      workspace: JSON.parse(row.workspace),
    }));
  }

  close(): Promise<void> {
    this.#closed ??= this.#inTurn(async () => this.#database.close());
    return this.#closed;
  }

  #checkOpen(): void {
    if (this.#closed) throw new TowlineError("closed", "the diff log is closed");
  }

  #inTurn<T>(job: () => Promise<T>): Promise<T> {
    this.#checkOpen();
    const result = this.#last.then(() => whenUnlocked(job));
    this.#last = result.catch(() => {});
    return result;
  }

  #reading<T>(query: () => Promise<T>): Promise<T> {
    return this.#inTurn(() => transaction(this.#database, "read", query));
  }

  #startGroup(): Group {
    const appends: Group["appends"] = [];
    const versions = this.#inTurn(() => {
      if (this.#waiting?.appends === appends) this.#waiting = undefined;
      return transaction(this.#database, "write", () =>
        appends.map(({ key, diffs }) => this.#insert(key, diffs)),
      );
    });
    return { appends, versions };
  }

  #insert(key: LogKey, diffs: readonly IdentifiedDiff[]): number[] {
    const { findLog, addLog, lastVersion, findDiff, addDiff } = this.#statements;
    addLog.run(columnsOf(key));
    const log = findLog.get(columnsOf(key))?.log;
    let version = lastVersion.get([log])?.version ?? 0;
    return diffs.map(({ id, kind, path, oldPath, hunks, executable }) => {
      const known = findDiff.get([log, JSON.stringify(id)]);
      if (known) return known.version;
      const diff = JSON.stringify({ kind, path, oldPath, hunks, executable });
      addDiff.run([log, ++version, JSON.stringify(id), Date.now(), diff]);
      return version;
    });
  }
}

export interface SqliteDiffLogOptions {
  /** Opens a log that exists, and never makes or changes one. A server may be writing to it meanwhile. */
  readonly readOnly?: boolean;
}

/** Opens the diff log in the folder `directory`. Several processes on one machine may share it. */
export async function openSqliteDiffLog(
  directory: string,
  { readOnly = false }: SqliteDiffLogOptions = {},
): Promise<DiffLog> {
  const database = await openDatabase(directory, readOnly);
  return new SqliteDiffLog(database, await whenUnlocked(() => prepareStatements(database)));
}

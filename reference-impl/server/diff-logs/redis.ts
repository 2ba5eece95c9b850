import type { IdentifiedDiff } from "../../exchanges/diffs/diff.js";
import type { DiffLog, LoggedDiff, LogKey } from "../../exchanges/diffs/log.js";
import { TowlineError } from "../../session/errors.js";
import { DEFAULT_LOGGER, type Logger } from "../log.js";
import { RedisConnection, type RedisOptions } from "../redis/connection.js";

const PAGE = 64;

/**
 * KEYS: the log, its ids, the set of all logs. ARGV: the log's name, then an id and an entry for each diff. A script
 * runs alone and reaches the append-only file as a whole, so a diff and its id are never parted (DIF-4, DIF-5).
 */
const APPEND = `
local versions = {}
for i = 2, #ARGV, 2 do
  local version = tonumber(redis.call("HGET", KEYS[2], ARGV[i]))
  if not version then
    version = redis.call("RPUSH", KEYS[1], ARGV[i + 1])
    redis.call("HSET", KEYS[2], ARGV[i], version)
    if version == 1 then redis.call("SADD", KEYS[3], ARGV[1]) end
  end
  versions[#versions + 1] = version
end
return versions`;

export interface RedisDiffLogOptions extends RedisOptions {
  /** Skips the checks of eviction and persistence, for a reader. */
  readonly readOnly?: boolean;
}

/** Refuses a server that would evict diffs, and warns of one that a crash would lose them from. */
async function checkStore(redis: RedisConnection, logger: Logger): Promise<void> {
  const policy = (await redis.info("memory")).get("maxmemory_policy") ?? "not stated";
  if (policy !== "noeviction" && !policy.startsWith("volatile-")) {
    throw new TowlineError(
      "failed_precondition",
      `Redis at ${redis.address} could evict confirmed diffs: its maxmemory-policy is ${policy}. Set it to noeviction`,
    );
  }
  const warn = (message: string): void => logger.warn({ redis: redis.address }, message);
  if (policy !== "noeviction") warn("Redis may evict the nodes' leases: set maxmemory-policy to noeviction");
  const appending = (await redis.info("persistence")).get("aof_enabled") === "1";
  const sync = await redis
    .send<Record<string, string>>(["CONFIG", "GET", "appendfsync"])
    .catch(() => undefined);
  if (!appending)
    warn("Redis would lose confirmed diffs if it restarted: set appendonly yes and appendfsync always");
  else if (sync && sync.appendfsync !== "always")
    warn("Redis would lose the last confirmed diffs in a crash: set appendfsync always");
}

/** JSON, so that no two pairs of names give one key. */
function nameOf({ principal, workspace }: LogKey): string {
  return JSON.stringify([principal, workspace]);
}

function toEntry({ id, kind, path, oldPath, hunks, executable = false }: IdentifiedDiff): string {
  return JSON.stringify({ id, kind, path, oldPath, hunks, executable, recordedAt: Date.now() });
}

function fromEntry(entry: string, version: number): LoggedDiff {
  const stored = JSON.parse(entry) as IdentifiedDiff & { recordedAt: number };
  return { ...stored, version, recordedAt: new Date(stored.recordedAt) };
}

/** A diff log in Redis or Valkey, which any number of nodes can share. docs/production.md says what makes it durable. */
export async function openRedisDiffLog(url: string, options: RedisDiffLogOptions = {}): Promise<DiffLog> {
  const { prefix = "towline:", logger = DEFAULT_LOGGER, readOnly } = options;
  const redis = await RedisConnection.open(url, options);
  try {
    if (!readOnly) await checkStore(redis, logger);
  } catch (error) {
    redis.close();
    throw error;
  }
  return {
    async append(key, diffs) {
      const name = nameOf(key);
      const keys = [`${prefix}diffs:${name}`, `${prefix}diff-ids:${name}`, `${prefix}diff-logs`];
      const entries = diffs.flatMap((diff) => [diff.id, toEntry(diff)]);
      return redis.send<number[]>(["EVAL", APPEND, "3", ...keys, name, ...entries]);
    },
    async *read(key, after = 0) {
      for (let version = after, full = true; full; ) {
        const range = [String(version), String(version + PAGE - 1)];
        const page = await redis.send<string[]>(["LRANGE", `${prefix}diffs:${nameOf(key)}`, ...range]);
        for (const entry of page) yield fromEntry(entry, ++version);
        full = page.length === PAGE;
      }
    },
    async keys() {
      const names = await redis.send<string[]>(["SMEMBERS", `${prefix}diff-logs`]);
      return names.sort().map((name) => {
        const [principal, workspace] = JSON.parse(name) as [string, string];
        return { principal, workspace };
      });
    },
    close: async () => redis.close(),
  };
}

import { expect, test } from "vitest";
import { towline } from "../../../test/cli.js";
import { diffLogContract, readAll, sampleDiff } from "../../../test/diff-log-contract.js";
import { needing, startRedis } from "../../../test/redis.js";
import { openRedisDiffLog } from "./redis.js";

const KEY = { principal: "ada", workspace: "project" };
const env = { TOWLINE_TOKEN: "secret-token" };

async function warningsOf(url) {
  const warnings = [];
  const log = await openRedisDiffLog(url, { logger: { warn: (_fields, message) => warnings.push(message) } });
  await log.close();
  return warnings;
}

needing(["redis-server"], () => {
  diffLogContract("Redis", async () => {
    const { url } = await startRedis();
    return () => openRedisDiffLog(url);
  });

  test("serve refuses a Redis that would evict diffs", async () => {
    const { url } = await startRedis("--maxmemory-policy", "allkeys-lru");
    const { status, stdout, stderr } = await towline(["serve", "--port", "0", "--redis", url], { env }).done;
    expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
    expect(stderr).toMatch(/allkeys-lru\. Set it to noeviction/);
  });

  test.for([
    [[], []],
    [["--appendonly", "no"], [/set appendonly yes/]],
    [["--appendfsync", "everysec"], [/set appendfsync always/]],
    [["--maxmemory-policy", "volatile-lru"], [/leases/]],
    [["--rename-command", "CONFIG", ""], []],
  ])("with the flags %j it warns of %s", async ([flags, expected]) => {
    const { url } = await startRedis(...flags);
    expect(await warningsOf(url)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test("a full Redis refuses a diff, and keeps none of it", async () => {
    const log = await openRedisDiffLog((await startRedis("--maxmemory", "1")).url);
    await expect(log.append(KEY, [sampleDiff("a")])).rejects.toThrow(/OOM/);
    expect(await readAll(log, KEY)).toEqual([]);
    await log.close();
  });

  test("towline diffs reads the shared log", async () => {
    const { url } = await startRedis();
    const log = await openRedisDiffLog(url);
    await log.append(KEY, [sampleDiff("a")]);
    await log.close();
    const { status, stdout } = await towline(["diffs", "--redis", url, "--workspace", "project"]).done;
    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining("+++ b/a.txt") });
  });

  test("a wrong password is reported, and never shown", async () => {
    const { url } = await startRedis("--requirepass", "right");
    const wrong = url.replace("//", "//:hunter2@");
    const { status, stderr } = await towline(["serve", "--port", "0", "--redis", wrong], { env }).done;
    expect(status).toBe(1);
    expect(stderr).toMatch(/Redis at 127\.0\.0\.1:\d+ cannot be used: WRONGPASS/);
    expect(stderr).not.toContain("hunter2");
  });

  test("a Redis that is down is reported at once", async () => {
    const redis = await startRedis();
    await redis.stop();
    await expect(openRedisDiffLog(redis.url)).rejects.toThrow(/cannot be used: .*ECONNREFUSED/);
  });
});

test("serve --redis needs a token that the nodes can share", async () => {
  const { status, stderr } = await towline(["serve", "--redis", "redis://127.0.0.1:1"]).done;
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining("TOWLINE_TOKEN") });
});

import { createClient } from "@redis/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { Site } from "../../../conformance/networks/pieces/site.js";
import { onLoopback, tcpRelay } from "../../../conformance/networks/pieces/tcp-relay.js";
import { call, open } from "../../../test/calls.js";
import { journal, startServer } from "../../../test/pair.js";
import { needing, startRedis } from "../../../test/redis.js";
import { joinCluster } from "./cluster.js";

/** So long that no renewal comes unless the test asks for one. */
const leaseMs = 1_000_000;
const NOBODY = "0123456789abcdef";

async function join(url) {
  const lines = journal();
  const add = (_fields, message) => lines.add(message);
  const cluster = await joinCluster(url, { leaseMs, logger: { info: add, warn: add } });
  onTestFinished(() => cluster.leave());
  return { cluster, lines };
}

needing(["redis-server"], () => {
  test("a missing lease counts only once its node has had a whole lease in which to renew it (NOD-4)", async () => {
    vi.useFakeTimers({ toFake: ["performance", "setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const redis = await startRedis();
    const intervals = vi.spyOn(globalThis, "setInterval");
    const { cluster, lines } = await join(redis.url);
    const [renew] = intervals.mock.calls.find(([, ms]) => ms === leaseMs / 5);
    vi.clearAllTimers();
    const passLease = async () => {
      for (let i = 0; i < 5; i++) {
        vi.advanceTimersByTime(leaseMs / 5);
        await renew();
      }
    };
    expect(await cluster.isGone(NOBODY)).toBe(false);
    await passLease();
    expect([await cluster.isGone(NOBODY), await cluster.isGone(cluster.node)]).toEqual([true, false]);

    await redis.stop();
    await lines.until((line) => line.includes("broke"));
    expect(await cluster.isGone(NOBODY)).toBe(false);
    await redis.start();
    await lines.until((line) => line.includes("back"));
    expect(await cluster.isGone(NOBODY)).toBe(false);
    await passLease();
    expect(await cluster.isGone(NOBODY)).toBe(true);

    const admin = await createClient({ url: redis.url }).connect();
    await admin.flushAll();
    admin.destroy();
    await renew();
    expect(await cluster.isGone(NOBODY)).toBe(false);
  });

  test("a connection to Redis that falls silent is replaced", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const site = new Site({});
    onTestFinished(() => site.close());
    const links = [];
    const target = onLoopback(Number(new URL((await startRedis()).url).port));
    const port = await site.listen(tcpRelay(site, target, (link) => void links.push(link)));
    const { cluster, lines } = await join(`redis://127.0.0.1:${port}`);
    links[0].silence();
    vi.advanceTimersByTime(6000);
    expect(cluster.connected).toBe(false);
    await lines.until((line) => line.includes("back"));
    expect(await cluster.send(cluster.node, new Uint8Array(1))).toBe(true);
  });

  test("a failed relay means try again, and a node that has left means lost (NOD-3)", async () => {
    const redis = await startRedis();
    const [a, b] = [await join(redis.url), await join(redis.url)];
    const [owner, edge] = [
      await startServer({ cluster: a.cluster }),
      await startServer({ cluster: b.cluster }),
    ];
    const { key } = await open(owner.url);
    const append = () => call(edge.url, "Append", { key, attachment: 1 });
    expect((await append()).batch).toEqual({});

    const held = call(edge.url, "Poll", { key, attachment: 1 });
    await redis.stop();
    for (const reply of [await held, await append()])
      expect(reply).toMatchObject({ status: 503, code: "unavailable" });
    expect(edge.server.ready).toBe(false);
    await redis.start();
    await Promise.all([a, b].map(({ lines }) => lines.until((line) => line.includes("back"))));
    expect([(await append()).batch, edge.server.ready]).toEqual([{}, true]);

    await owner.server.close();
    expect((await append()).batch.close.code).toBe("CODE_SESSION_LOST");
  });
});

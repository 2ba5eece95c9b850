import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Site } from "../../conformance/networks/pieces/site.js";
import { onLoopback, relayTo } from "../../conformance/networks/pieces/tcp-relay.js";
import type { Memory } from "./memory.js";
import { expectNoFailures, type Run, range } from "./run.js";
import { CARRIERS, finish, User } from "./user.js";

const USERS = 12;
const SAMPLES = 20;
/** A process takes some minutes to reach its steady size, so a shorter run says nothing of growth. */
const MIN_JUDGED_SECONDS = 300;
const MAX_GROWTH = 1.1;

/** Spreads connections over `ports`, and ends each after a while: with a reset, or now and then with silence. */
async function faultyPath(
  site: Site,
  ports: readonly number[],
  maxAgeMs: number,
  silences: () => boolean,
): Promise<number> {
  let next = 0;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const link = relayTo(site, client, onLoopback(ports[next++ % ports.length] as number));
    link.after(site.draw(maxAgeMs / 20, maxAgeMs), () => {
      if (!link.live) return;
      site.faultCount++;
      if (silences() && site.draw(1, 8) === 1) link.silence();
      else link.reset();
    });
  });
  return site.listen(server);
}

/** The second quarter of the samples against the last. */
function growth(samples: readonly Memory[], key: keyof Memory): { early: number; late: number } {
  const mean = (quarter: number): number => {
    const part = samples.slice((quarter * SAMPLES) / 4, ((quarter + 1) * SAMPLES) / 4);
    return Math.round((10 * part.reduce((sum, sample) => sum + sample[key], 0)) / part.length) / 10;
  };
  return { early: mean(1), late: mean(3) };
}

/** Two nodes, whose connections to clients and to Redis keep breaking, for `size` seconds. */
export const soak: Run = async (fleet, tally, { size }) => {
  const { site } = fleet;
  const redis = await fleet.redis();
  const redisPort = await faultyPath(site, [Number(new URL(redis.url).port)], 60_000, () => false);
  const nodes = await Promise.all(
    range(2).map(() => fleet.node({ redis: `redis://127.0.0.1:${redisPort}` })),
  );
  // An Open that meets a silenced connection fails by design, so silences wait until the users are in.
  let connected = false;
  const url = `http://127.0.0.1:${await faultyPath(
    site,
    nodes.map(({ port }) => port),
    4000,
    () => connected,
  )}`;
  const carriers = (i: number) => (i % 4 === 3 ? CARRIERS : CARRIERS.slice(i % 4, (i % 4) + 1));
  const users = await Promise.all(
    range(USERS).map((i) => User.connect(url, `user-${i}`, tally, { carriers: carriers(i) })),
  );
  connected = true;
  const stop = new AbortController();
  const working = users.map((user) => user.work(stop.signal, 200));
  let visits = 0;
  const visiting = async (): Promise<void> => {
    while (!stop.signal.aborted) {
      // A visitor whose Open fails has nothing to lose.
      const visitor = await User.connect(url, `visitor-${++visits}`, tally).catch(() => undefined);
      await Promise.all([visitor?.task(2000, 0), visitor?.complete(), sleep(500)]);
      await visitor?.client.close();
    }
  };
  working.push(visiting());
  const samples: Memory[][] = nodes.map(() => []);
  for (const _ of range(SAMPLES)) {
    await sleep((size * 1000) / SAMPLES);
    for (const [i, node] of nodes.entries()) samples[i]?.push(await node.process.memory());
  }
  stop.abort();
  await Promise.all(working);
  await finish(users, redis.url);
  expectNoFailures(tally);
  tally.check(site.faultCount > 0 && tally.tasks > 0, "the run met no fault, or did no work");
  const memory = samples.map((own) => ({ rssMib: growth(own, "rssMib"), liveMib: growth(own, "liveMib") }));
  for (const { early, late } of size >= MIN_JUDGED_SECONDS ? memory.flatMap(Object.values) : [])
    tally.check(late <= early * MAX_GROWTH, `memory grew from ${early} to ${late} MiB`);
  return { faults: site.faultCount, visits, memory };
};

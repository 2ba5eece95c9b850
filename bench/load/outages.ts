import { setTimeout as sleep } from "node:timers/promises";
import { makeCredentials } from "../../conformance/networks/pieces/certificates.js";
import type { Fleet, RunningNode, RunningRedis } from "./fleet.js";
import { expectNoFailures, type Run, range } from "./run.js";
import { CARRIERS, finish, type Tally, User } from "./user.js";

const NODES = 3;
/** The lease, the client's longest pause between attachments, and room for a busy machine. */
const MAX_RECOVERY_MS = 20_000;

interface Scene {
  readonly redis: RunningRedis;
  readonly nodes: RunningNode[];
  readonly users: readonly User[];
  /** Resolves once every user is in the middle of a new task of about three seconds, to a promise of their ends. */
  longTasks(): Promise<{ readonly done: Promise<unknown> }>;
  /** Lets open work end, and audits the diffs. */
  end(): Promise<void>;
}

/** Users at work, on each carrier, through nginx, round robin over three nodes. */
async function setUp(fleet: Fleet, tally: Tally, count: number): Promise<Scene> {
  const redis = await fleet.redis();
  const nodes = await Promise.all(range(NODES).map(() => fleet.node({ redis: redis.url })));
  const tls = await makeCredentials({ names: ["127.0.0.1"] });
  const url = await fleet.nginx(
    nodes.map(({ port }) => port),
    tls,
  );
  const users: User[] = [];
  for (const i of range(count))
    users.push(
      await User.connect(url, `user-${i}`, tally, {
        ca: tls.ca,
        carriers: CARRIERS.slice(i % 3, (i % 3) + 1),
      }),
    );
  const stop = new AbortController();
  const working = users.map((user) => user.work(stop.signal, 100));
  return {
    redis,
    nodes,
    users,
    async longTasks() {
      const tasks: Promise<void>[] = [];
      const begin = (user: User) =>
        new Promise<void>((started) => tasks.push(user.task(150, 20, started).then(started)));
      await Promise.all(users.map(begin));
      return { done: Promise.all(tasks) };
    },
    async end() {
      stop.abort();
      await Promise.all(working);
      await finish(users, redis.url);
    },
  };
}

/** Stops each node with SIGTERM and starts another in its place, under `size` users. */
export const rollingRestart: Run = async (fleet, tally, { size }) => {
  const scene = await setUp(fleet, tally, size);
  const drainMs: number[] = [];
  for (const { process, port } of scene.nodes) {
    const { done } = await scene.longTasks();
    const startedAt = performance.now();
    await process.stop("SIGTERM");
    drainMs.push(Math.round(performance.now() - startedAt));
    await Promise.all([fleet.node({ redis: scene.redis.url, port }), done]);
  }
  await scene.end();
  expectNoFailures(tally);
  return { drainMs };
};

/** Restarts Redis in mid-stream: at once, and then after longer than a lease, so that every lease has lapsed. */
export const redisRestart: Run = async (fleet, tally, { size }) => {
  const scene = await setUp(fleet, tally, size);
  const downMs = [0, 6000];
  for (const ms of downMs) {
    const { done } = await scene.longTasks();
    await scene.redis.stop();
    await sleep(ms);
    await scene.redis.start();
    await done;
  }
  await scene.end();
  expectNoFailures(tally);
  return { downMs };
};

/** Kills a node. Its clients' open work fails as lost, none is run again, and every diff is in the log once. */
export const killedNode: Run = async (fleet, tally, { size }) => {
  const scene = await setUp(fleet, tally, size);
  const recoveryMs: number[] = [];
  // Which node owns a session is up to nginx, so nodes are killed until one has had some.
  for (const { process } of scene.nodes.slice(1)) {
    if (tally.failures.session_lost) break;
    const { done } = await scene.longTasks();
    await process.stop("SIGKILL");
    const killedAt = performance.now();
    await Promise.all(
      scene.users.map(async (user) => {
        const before = user.completions;
        while (user.completions < before + 2) await sleep(20);
      }),
    );
    recoveryMs.push(Math.round(performance.now() - killedAt));
    await done;
  }
  await scene.end();
  tally.check(
    Object.keys(tally.failures).join() === "session_lost",
    "the only failure has to be session_lost",
  );
  tally.check(Math.max(...recoveryMs) < MAX_RECOVERY_MS, "the clients took too long to carry on");
  return { recoveryMs };
};

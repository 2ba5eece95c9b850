import { expectNoFailures, type Run, range } from "./run.js";
import { User } from "./user.js";

const AT_ONCE = 50;

async function forEach<T>(items: readonly T[], step: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  await Promise.all(
    range(AT_ONCE).map(async () => {
      for (const item of queue) await step(item);
    }),
  );
}

/** One node holds `size` sessions, each with a connection and a document, and then serves a completion on each. */
export const sessions: Run = async (fleet, tally, { size }) => {
  const node = await fleet.node();
  const before = await node.process.memory();
  const users: User[] = [];
  const onState = ({ error }: { error?: unknown }): void =>
    tally.check(!error, `a session was lost: ${error}`);
  const startedAt = performance.now();
  await forEach(range(size), async (i) =>
    users.push(
      await User.connect(node.url, `user-${i}`, tally, { token: "all", carriers: ["duplex"], onState }),
    ),
  );
  const openSeconds = Math.round((performance.now() - startedAt) / 100) / 10;
  await forEach(users, (user) => user.complete());
  const memory = await node.process.memory();
  expectNoFailures(tally);
  tally.check(tally.completions === size, "not every session answered");
  const each = (key: "rssMib" | "liveMib"): number =>
    Math.round(((memory[key] - before[key]) * 10_240) / size) / 10;
  return { openSeconds, memory, kibPerSession: { rss: each("rssMib"), live: each("liveMib") } };
};

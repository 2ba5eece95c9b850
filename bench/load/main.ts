// Load, outage and fuzz runs, on loopback and bounded in time. docs/production.md describes each.
import { Argument, Command, InvalidArgumentError } from "commander";
import { Fleet } from "./fleet.js";
import type { Run } from "./run.js";
import { Tally } from "./user.js";

/** Time for starting and stopping, beside the run's own. */
const SPARE_SECONDS = 600;

const outages = () => import("./outages.js");

const RUNS: Record<string, { size: number; counts: string; load: () => Promise<Run> }> = {
  conformance: { size: 3, counts: "nodes", load: async () => (await import("./conformance.js")).conformance },
  "rolling-restart": { size: 30, counts: "users", load: async () => (await outages()).rollingRestart },
  "redis-restart": { size: 30, counts: "users", load: async () => (await outages()).redisRestart },
  "killed-node": { size: 30, counts: "users", load: async () => (await outages()).killedNode },
  sessions: { size: 10_000, counts: "sessions", load: async () => (await import("./sessions.js")).sessions },
  "hostile-clients": {
    size: 400,
    counts: "mib",
    load: async () => (await import("./hostile-clients.js")).hostileClients,
  },
  "hostile-server": {
    size: 400,
    counts: "mib",
    load: async () => (await import("./hostile-server.js")).hostileServer,
  },
  fuzz: { size: 1_200_000, counts: "inputs", load: async () => (await import("./fuzz.js")).fuzz },
  soak: { size: 600, counts: "seconds", load: async () => (await import("./soak.js")).soak },
};

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

async function main(name: string, flags: { size?: number; seed: number }): Promise<void> {
  const { size: usual, counts, load } = RUNS[name] as (typeof RUNS)[string];
  const { size = usual, seed } = flags;
  const seconds = SPARE_SECONDS + ({ seconds: size, inputs: size / 1000 }[counts] ?? 0);
  setTimeout(() => {
    console.error(`${name} did not end within ${seconds} s`);
    process.exit(1);
  }, seconds * 1000);
  const fleet = new Fleet(seed);
  const tally = new Tally();
  const startedAt = performance.now();
  const figures = await (await load())(fleet, tally, { size, seed }).catch((error: unknown) => {
    tally.violations.push(error instanceof Error ? String(error.stack) : String(error));
  });
  await fleet.close();
  const ok = tally.violations.length === 0;
  const tookSeconds = Math.round((performance.now() - startedAt) / 1000);
  const report = JSON.stringify(
    { run: name, ok, [counts]: size, seed, tookSeconds, ...tally, ...figures },
    null,
    2,
  );
  process.stdout.write(`${report}\n`, () => process.exit(ok ? 0 : 1));
}

const sizes = Object.entries(RUNS).map(([name, { size, counts }]) => `${name}: ${size} ${counts}`);
await new Command("npm run load --")
  .addArgument(new Argument("<run>").choices(Object.keys(RUNS)))
  .option("--size <n>", `how much to do (by default, ${sizes.join("; ")})`, parseCount)
  .option("--seed <n>", "seeds the faults and inputs", parseCount, 1)
  .action(main)
  .parseAsync();

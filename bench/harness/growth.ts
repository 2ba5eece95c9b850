import type { Stage } from "./stage.js";
import type { Contender, Sample, Workload } from "./workload.js";

export const COSTS = {
  time: { label: "time", unit: "ms" },
  memory: { label: "peak memory", unit: "MiB" },
} as const;

export const BOTH_ENDS = { ...COSTS, serverMemory: { label: "server's peak memory", unit: "MiB" } } as const;

/** Does a feature's job at `scale` times its usual size. */
export type Job = (stage: Stage, scale: number) => Promise<Sample>;

export function peakMemory(): number {
  return process.resourceUsage().maxRSS / 1024;
}

/** Each run has new processes, since a peak never comes down. */
export function afresh(name: string, peer: string, run: (stage: Stage) => Promise<Sample>): Contender {
  return { name, peer, start: async (stage) => () => run(stage).finally(() => stage.clear()) };
}

/** A feature at its usual size and at ten times that. No cost may grow faster than the job. */
export function growth(
  facts: Pick<Workload, "name" | "title" | "metrics" | "rounds">,
  jobs: { readonly towline: Job; readonly [peer: string]: Job },
): Workload {
  return {
    ...facts,
    warmUps: 0,
    targets: Object.keys(facts.metrics).map((metric) => ({
      subject: "towline ×10",
      metric,
      versus: ["times", "towline ×1"],
      bound: ["at most", 10],
    })),
    contenders: Object.entries(jobs).flatMap(([peer, job]) =>
      [1, 10].map((scale) => afresh(`${peer} ×${scale}`, peer, (stage) => job(stage, scale))),
    ),
  };
}

import type { Stage } from "./stage.js";

/** What one run of one contender measured, by the key of each metric. */
export type Sample = Record<string, number>;

export interface Metric {
  readonly label: string;
  readonly unit: string;
  /** By default, less is better. */
  readonly moreIsBetter?: boolean;
}

/** A bound on one contender's median, alone or beside another's. */
export interface Target {
  readonly subject: string;
  readonly metric: string;
  /** `times` is subject ÷ other, `sooner` is other ÷ subject, and `later` is subject − other. */
  readonly versus?: readonly [how: "times" | "sooner" | "later", other: string];
  readonly bound: readonly [side: "at least" | "at most", value: number];
}

export interface Contender {
  /** Its line in the table. */
  readonly name: string;
  /** What `--peer` knows it by, if not by its name. */
  readonly peer?: string;
  /** Runs only when `--peer` names it, to keep a full run short. */
  readonly onRequest?: boolean;
  /** Starts its processes, and resolves to a function that makes one run. */
  start(stage: Stage): Promise<() => Promise<Sample>>;
}

export interface Workload {
  readonly name: string;
  readonly title: string;
  /** The first is charted. */
  readonly metrics: Readonly<Record<string, Metric>>;
  readonly targets: readonly Target[];
  readonly contenders: readonly Contender[];
  /** How many runs of each contender count. */
  readonly rounds: number;
  /** How many runs are thrown away first: by default one. None where `start` warms up by itself, or it would change nothing. */
  readonly warmUps?: number;
  /** For runs that mostly wait: those of one round overlap, and start this far apart. */
  readonly staggerMs?: number;
}

/** A contender cannot run on this machine. The message says how to get what it needs. */
export class Skipped extends Error {}

import type { Metric, Sample, Target } from "../harness/workload.js";

export interface Row {
  readonly name: string;
  readonly medians: Sample;
  readonly samples: readonly Sample[];
  readonly error?: string;
  readonly skipped?: string;
}

export interface Verdict extends Target {
  /** The subject's median, and the other's. */
  readonly figures: readonly number[];
  /** What is held against the bound. It is absent, as `met` is, if a contender has no figure. */
  readonly value?: number;
  readonly met?: boolean;
}

export interface WorkloadResult {
  readonly name: string;
  readonly title: string;
  readonly metrics: Readonly<Record<string, Metric>>;
  readonly rows: readonly Row[];
  readonly verdicts: readonly Verdict[];
  readonly seconds: number;
}

/** What `--json` writes, and `--from` reads. */
export interface Results {
  readonly command: string;
  readonly date: string;
  readonly machine: string;
  readonly versions: Readonly<Record<string, string>>;
  readonly quick: boolean;
  readonly profiled: boolean;
  readonly tls: boolean;
  readonly workloads: readonly WorkloadResult[];
}

export function judge(target: Target, rows: readonly Row[]): Verdict {
  const { subject, metric, versus, bound } = target;
  const figure = (name: string) => rows.find((row) => row.name === name)?.medians[metric];
  const own = figure(subject);
  const other = figure(versus?.[1] ?? subject);
  if (own === undefined || other === undefined) return { ...target, figures: [] };
  const value = versus ? { times: own / other, sooner: other / own, later: own - other }[versus[0]] : own;
  const met = bound[0] === "at least" ? value >= bound[1] : value <= bound[1];
  return { ...target, figures: versus ? [own, other] : [own], value, met };
}

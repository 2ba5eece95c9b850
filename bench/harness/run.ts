import { setTimeout } from "node:timers/promises";
import { isTowline } from "../peers/catalog.js";
import { judge, type Row, type WorkloadResult } from "../report/results.js";
import { type Settings, Stage } from "./stage.js";
import { median } from "./statistics.js";
import { type Contender, type Sample, Skipped, type Workload } from "./workload.js";

export function peerOf(contender: Contender): string {
  return contender.peer ?? contender.name;
}

/** Towline runs whichever peers are named, unless some of its own variants are. */
function choose(contenders: readonly Contender[], named: readonly string[]): Contender[] {
  const wholeTowline = named.includes("towline") || !named.some(isTowline);
  return contenders.filter((contender) => {
    const peer = peerOf(contender);
    if (named.includes(peer)) return true;
    return !contender.onRequest && (isTowline(peer) ? wholeTowline : named.length === 0);
  });
}

/** One contender's part in a workload. Once it fails it takes no further part, and has no figures. */
class Entry {
  readonly #samples: Sample[] = [];
  #run: (() => Promise<Sample>) | undefined;
  #outcome: Pick<Row, "error" | "skipped"> | undefined;

  constructor(
    readonly contender: Contender,
    readonly stage: Stage,
  ) {}

  async run(counts: boolean): Promise<void> {
    await this.start();
    await this.#attempt(async () => {
      const sample = await this.#run?.();
      if (sample && counts) this.#samples.push(sample);
    });
  }

  start(): Promise<void> {
    return this.#attempt(async () => {
      this.#run ??= await this.contender.start(this.stage);
    });
  }

  row(): Row {
    const samples = this.#outcome ? [] : this.#samples;
    const medians = Object.keys(samples[0] ?? {}).map((key) => [
      key,
      median(samples.map((sample) => sample[key] as number)),
    ]);
    return { name: this.contender.name, medians: Object.fromEntries(medians), samples, ...this.#outcome };
  }

  async #attempt(step: () => Promise<void>): Promise<void> {
    try {
      if (!this.#outcome) await step();
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      this.#outcome = error instanceof Skipped ? { skipped: message } : { error: message };
      await this.stage.clear();
    }
  }
}

async function runRound(entries: Entry[], round: number, staggerMs: number | undefined): Promise<void> {
  if (staggerMs !== undefined) {
    await Promise.all(
      entries.map((entry, index) => setTimeout(index * staggerMs).then(() => entry.run(round > 0))),
    );
    return;
  }
  // Every other round goes backwards, so that a drift in the machine's speed favours nobody.
  for (const entry of round % 2 === 0 ? entries : entries.toReversed()) await entry.run(round > 0);
}

export async function runWorkload(
  workload: Workload,
  settings: Settings,
  peers: readonly string[],
): Promise<WorkloadResult> {
  const { name, title, metrics, staggerMs } = workload;
  const whole = new Stage(settings, name, "towline");
  const entries = choose(workload.contenders, peers).map(
    (contender) => new Entry(contender, new Stage(settings, name, contender.name, whole)),
  );
  const started = performance.now();
  try {
    for (const entry of entries) await entry.start();
    const [first, last] = settings.quick ? [1, 1] : [1 - (workload.warmUps ?? 1), workload.rounds];
    for (let round = first; round <= last; round++) await runRound(entries, round, staggerMs);
  } finally {
    await Promise.all(entries.map(({ stage }) => stage.clear()));
    await whole.clear();
  }
  const rows = entries.map((entry) => entry.row());
  const verdicts = workload.targets.map((target) => judge(target, rows));
  return { name, title, metrics, rows, verdicts, seconds: (performance.now() - started) / 1000 };
}

import { crc32 } from "node:zlib";
import { BUDGET_SPENT, type Check, type Finding } from "./checks/check.js";
import type { Network } from "./networks/network.js";
import { type Stage, Tally } from "./oracle/play.js";
import type { Role } from "./peer/wire.js";
import { type BaselineEntry, expects, staleEntries } from "./reports/baseline.js";
import {
  type CheckResult,
  conclude,
  type NetworkResult,
  type Report,
  type Subject,
  summariseTraffic,
} from "./reports/report.js";
import { isAdvice, loadRules } from "./reports/rules.js";
import { type Defer, type Rig, rigClient, rigServer, type Target } from "./rigs.js";
import type { Schedule } from "./schedules/schedule.js";
import { concealProxy, redact } from "./secrets.js";
import { Inconclusive, messageOf, Violation } from "./watch.js";

export interface RunOptions {
  readonly role: Role;
  readonly target: Target;
  readonly networks: readonly Network[];
  readonly seed: number;
  /** The ids of the checks to run. By default, all. */
  readonly only?: readonly string[];
  /** Multiplies the number of generated schedules. The default is 1. */
  readonly effort?: number;
  /** A schedule to play in place of generated ones. */
  readonly replay?: Schedule;
  /** How long a wait may last before it counts as a hang. */
  readonly patienceMs?: number;
  /** After this long, no check or schedule is started. */
  readonly budgetMs?: number;
  readonly baseline?: readonly BaselineEntry[];
  readonly onResult?: (result: CheckResult) => void;
}

export const DEFAULT_PATIENCE_MS = 10_000;
/** Generated schedules are cheapest with nothing in between, so that is where most are played. */
const DIRECT_EFFORT = 2;

type Outcome = Pick<CheckResult, "status" | "reason" | "failure">;

const OUT_OF_TIME: Outcome = { status: "not exercised", reason: BUDGET_SPENT };

/** Tests one implementation. Whatever goes wrong is in the report, and nothing is left running. */
export async function runConformance(options: RunOptions): Promise<Report> {
  const { role, target, seed, patienceMs = DEFAULT_PATIENCE_MS } = options;
  const run = new Run(options);
  let error: string | undefined;
  try {
    await scoped(async (defer) =>
      role === "client"
        ? run.all(await rigClient(target, patienceMs, defer))
        : run.all(await rigServer(target, patienceMs, defer)),
    );
  } catch (thrown) {
    error = messageOf(thrown);
  }
  const { subject, networks, checks, barred } = run;
  if (barred.size > 0 && networks.every(({ name }) => barred.has(name))) {
    error ??= "The subject could connect on none of the run's networks.";
  }
  if (neverDelivered(checks)) {
    error ??= "The subject declares completions, and delivered none in any schedule.";
  }
  const stale = options.baseline && staleEntries(options.baseline, checks);
  return conclude({ role, seed, subject, error, stale, networks, checks });
}

/** A subject may have a legal excuse for each result that it drops, but one that drops them all has shown nothing. */
function neverDelivered(checks: readonly CheckResult[]): boolean {
  const played = checks.some(
    ({ id, status, sessions, reason }) =>
      id === "ordering" && status === "not exercised" && sessions > 0 && reason !== BUDGET_SPENT,
  );
  return played && !checks.some(({ judged }) => judged.delivered);
}

async function scoped(use: (defer: Defer) => Promise<void>): Promise<void> {
  const cleanUps: (() => unknown)[] = [];
  try {
    await use((cleanUp) => cleanUps.unshift(cleanUp));
  } finally {
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  }
}

class Run {
  subject: Subject | undefined;
  readonly networks: NetworkResult[] = [];
  readonly checks: CheckResult[] = [];
  /** The networks that the subject cannot enter, though it breaks no MUST. */
  readonly barred = new Set<string>();
  readonly #options: RunOptions;
  readonly #deadline: number;
  readonly #rules = loadRules();

  constructor(options: RunOptions) {
    this.#options = options;
    this.#deadline = performance.now() + (options.budgetMs ?? Number.POSITIVE_INFINITY);
  }

  async all<S extends Stage>(rig: Rig<S>): Promise<void> {
    const { only, networks } = this.#options;
    this.subject = rig.subject;
    for (const [index, network] of networks.entries()) {
      const wanted = rig.checks.filter(({ id }) => only?.includes(id) ?? true);
      const checks = wanted.filter((check) => runsOn(check, network));
      const before = this.checks.length;
      this.networks.push({ name: network.name, faults: 0, traffic: [] });
      const skip = (outcome: Outcome) => {
        for (const check of checks) {
          this.#record(check, network, outcome, new Tally(), 0);
        }
      };
      const pointless = rig.pointless(network);
      if (pointless || performance.now() > this.#deadline) {
        skip(pointless ? { status: "not applicable", reason: pointless } : OUT_OF_TIME);
        continue;
      }
      await scoped((defer) => this.#onNetwork(rig, network, index, checks, defer)).catch((error: unknown) => {
        if (rig.adapter?.failure || this.checks.length > before) {
          throw error;
        }
        const reason = `${network.name} could not be started: ${messageOf(error)}`;
        skip({ status: "harness error", reason });
      });
    }
  }

  async #onNetwork<S extends Stage>(
    rig: Rig<S>,
    network: Network,
    index: number,
    checks: readonly Check<S>[],
    defer: Defer,
  ): Promise<void> {
    const { seed, replay, effort = 1 } = this.#options;
    const patienceMs = patienceOn(network, this.#options.patienceMs);
    if (rig.adapter) {
      rig.adapter.patienceMs = patienceMs;
    }
    const { exchanges, carriers: declared } = rig.subject;
    const running = await network.start({ upstream: rig.upstream, seed });
    defer(() => running.close());
    if (running.proxy) {
      concealProxy(running.proxy);
    }
    const result = { name: network.name, engine: running.engine, faults: 0, traffic: [] };
    this.networks[index] = result;
    const through = await rig.enter(running, defer);
    const straight = await rig.enter({ url: rig.upstream.href }, defer);
    const carriers = network.carriers.filter((name) => declared.includes(name));
    const slow = !network.builtIn || ["high_latency", "low_bandwidth"].includes(network.trait ?? "");

    for (const check of checks) {
      const tally = new Tally();
      const stage = through({ network: network.name, carriers, exchanges, slow, patienceMs, tally });
      const direct = straight({
        ...stage,
        network: "direct",
        carriers: declared,
        slow: false,
        tally: new Tally(),
      });
      const context = {
        seed: seedOf(seed, network.name),
        effort: effort * (network.name === "direct" ? DIRECT_EFFORT : 1),
        replay,
        deadline: this.#deadline,
        direct,
      };
      const started = performance.now();
      const outcome = this.#excuse(rig, check, stage) ?? (await this.#judge(() => check.run(stage, context)));
      if (check.gates && outcome.status === "warning") this.barred.add(network.name);
      const failure = rig.adapter?.failure;
      // The report gives the adapter's failure once, as what ended the run.
      this.#record(
        check,
        network,
        failure ? { status: "harness error" } : outcome,
        tally,
        performance.now() - started,
      );
      if (failure) {
        throw failure;
      }
    }
    const traffic = summariseTraffic(await running.record());
    this.networks[index] = { ...result, faults: running.faultCount(), traffic };
  }

  /** Why a check is not run, if it is not. */
  #excuse<S extends Stage>(
    rig: Rig<S>,
    { id, impassable, needs = {} }: Check<S>,
    stage: S,
  ): Outcome | undefined {
    const missing = needs.exchanges?.find((name) => !stage.exchanges.includes(name));
    const lacks = needs.carriers?.every((name) => !stage.carriers.includes(name));
    const reason =
      (stage.carriers.length === 0 &&
        !impassable &&
        `none of the subject's carriers works on ${stage.network}`) ||
      (this.barred.has(stage.network) && `the subject cannot connect on ${stage.network}`) ||
      (missing && `the subject does not declare the ${missing} exchange`) ||
      (lacks && `the subject does not declare ${needs.carriers?.join(" or ")}`);
    if (reason) {
      return { status: "not applicable", reason };
    }
    if (needs.adapter && !rig.adapter) {
      return { status: "not exercised", reason: "a server given by URL runs no scripts" };
    }
    if (performance.now() > this.#deadline) {
      return OUT_OF_TIME;
    }
    // A failure that is known for one network must not hide a new one on another.
    const local = this.#options.baseline?.filter(({ network }) => network !== undefined) ?? [];
    // Finding and shrinking the same defect on each network would take minutes and say nothing new.
    const failed = this.checks.find(
      (result) =>
        result.id === id && result.status === "fail" && !local.some((entry) => expects(entry, result)),
    );
    return failed && { status: "not exercised", reason: `it has already failed on ${failed.network}` };
  }

  async #judge(run: () => Promise<Finding | undefined>): Promise<Outcome> {
    let finding: Finding | undefined;
    try {
      finding = await run();
    } catch (error) {
      if (error instanceof Inconclusive) {
        return {
          status: "not exercised",
          reason: "the subject took a legal turn that the check cannot follow",
        };
      }
      if (!(error instanceof Violation)) {
        return { status: "harness error", reason: messageOf(error) };
      }
      finding = { violation: error };
    }
    if (!finding || "notExercised" in finding) {
      return finding ? { status: "not exercised", reason: finding.notExercised } : { status: "pass" };
    }
    const { rule, expected, seen } = finding.violation;
    const text = this.#rules.get(rule) ?? "";
    const failure = {
      rule,
      text,
      expected: redact(expected),
      seen: redact(seen),
      schedule: finding.schedule,
      transcript: finding.violation.transcript?.(),
    };
    return { status: isAdvice(text) ? "warning" : "fail", failure };
  }

  #record<S>(
    { id, summary, rules }: Check<S>,
    network: Network,
    outcome: Outcome,
    tally: Tally,
    elapsed: number,
  ) {
    const found = { id, network: network.name, ...outcome };
    const result = {
      id,
      summary,
      requirements: [...new Set([...rules, ...(outcome.failure ? [outcome.failure.rule] : [])])],
      network: network.name,
      ...outcome,
      reason: outcome.reason && redact(outcome.reason),
      known: this.#options.baseline?.some((entry) => expects(entry, found)) || undefined,
      sessions: tally.sessions,
      faults: tally.faults,
      judged: Object.fromEntries(tally.judged),
      carriers: [...tally.carriers],
      durationMs: Math.round(elapsed),
    };
    this.checks.push(result);
    this.#options.onResult?.(result);
  }
}

/** On these paths one fault costs a correct subject seconds, and several can come in a row. */
const DELAYING: readonly Network["trait"][] = [
  "black_hole",
  "stalls",
  "idle_cut",
  "http2_stalls",
  "rate_limit",
  "gateway_errors",
  "high_latency",
  "low_bandwidth",
];

function patienceOn({ trait }: Network, patienceMs = DEFAULT_PATIENCE_MS): number {
  return DELAYING.includes(trait) ? 4 * patienceMs : patienceMs;
}

/** On an impassable network, the checks for every network are still listed, as not applicable. */
function runsOn<S>({ everywhere, impassable, gates }: Check<S>, { name, failure }: Network): boolean {
  if (gates) return gates.includes(name);
  return impassable ? failure !== undefined : everywhere || name === "direct";
}

/** Each network gets schedules of its own, the same whichever other networks are in the run. */
function seedOf(seed: number, network: string): number {
  return crc32(`${seed} ${network}`) | 0;
}

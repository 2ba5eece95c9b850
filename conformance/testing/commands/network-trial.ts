import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import {
  type ConnectOptions,
  connect,
  TextBuffer,
  TowlineError,
} from "../../../reference-impl/client/index.js";
import { diagnose } from "../../../reference-impl/doctor/index.js";
import { createServer, sharedToken } from "../../../reference-impl/server/index.js";
import type { Network } from "../../networks/network.js";
import { runSuite } from "../run-suite.js";

export const EFFORT = 0.2;
/** Long enough to meet the cut-off of the `idle_cut` networks. */
const IDLE_MS = 2500;
/** How long a client may take to move up to the best carrier. */
const SETTLE_MS = 20_000;

/** Long enough to reach the point where a path begins to buffer. */
const COMPLETION = "x".repeat(8192);

/** What the reference did on one network. */
export interface Trial {
  readonly network: Network;
  /** The carrier that the client settled on, or the code of its error. */
  readonly outcome: string;
  /** The codes in the diagnosis. */
  readonly causes: readonly string[];
  /** What `fallback-equivalence` played. Absent where no connection is possible. */
  readonly played?: { readonly sessions: number; readonly faults: number; readonly struck: number };
  /** Each way in which this differs from what the network declares. */
  readonly problems: readonly string[];
}

/** What the reference client and its diagnosis make of a network. Both measure time, so they need a calm machine. */
export async function observe(network: Network, seed: number): Promise<Trial> {
  const { failure, trait, carriers } = network;
  const idleMs = trait === "idle_cut" ? IDLE_MS : undefined;
  const [outcome, { checks }] = await Promise.all([
    behind(network, seed, (url, options) => settle(url, options, carriers[0])),
    behind(network, seed, (url, options) => diagnose(url, { ...options, idleMs })),
  ]);
  const causes = [...new Set(checks.flatMap(({ code }) => code ?? []))];
  const named =
    trait === "clear"
      ? checks.every(({ status }) => status !== "warn")
      : causes.some((one) => one === (failure ?? trait));
  const problems = [
    ...(outcome === (failure ?? carriers[0]) ? [] : [`${outcome} in place of ${failure ?? carriers[0]}`]),
    ...(named ? [] : [`the diagnosis should be ${failure ?? trait}`]),
  ];
  return { network, outcome, causes, problems };
}

/** Each use gets a path of its own, since some paths count connections or time their faults from the first. */
async function behind<T>(
  network: Network,
  seed: number,
  use: (url: string, options: ConnectOptions) => Promise<T>,
) {
  const token = randomUUID();
  const server = createServer({ authenticate: sharedToken(token), complete: () => COMPLETION });
  try {
    const path = await network.start({ upstream: new URL((await server.listen()).url), seed });
    return await use(path.url, { token, ca: path.ca, proxy: path.proxy ?? false }).finally(() =>
      path.close(),
    );
  } finally {
    await server.close();
  }
}

/** The first carrier to answer serves until the best has, so after one completion this waits for `best`. */
async function settle(url: string, options: ConnectOptions, best: string | undefined): Promise<string> {
  const changes = new EventEmitter();
  try {
    const client = await connect(url, { ...options, onState: () => changes.emit("state") });
    try {
      await client.open(new TextBuffer("file:///a.txt", "text")).complete(0);
      const signal = AbortSignal.timeout(SETTLE_MS);
      while (client.state.carrier !== best && !signal.aborted) {
        await once(changes, "state", { signal }).catch(() => {});
      }
      return client.state.carrier ?? client.state.status;
    } finally {
      await client.close();
    }
  } catch (error) {
    if (error instanceof TowlineError) {
      return error.code;
    }
    throw error;
  }
}

/** Adds what the suite's `fallback-equivalence` check finds. */
export async function compareCarriers(trial: Trial, seed: number): Promise<Trial> {
  const flags = ["--only", "fallback-equivalence", "--effort", `${EFFORT}`, "--seed", `${seed}`];
  const { stdout, report } = await runSuite([
    "client",
    "--reference",
    "--network",
    trial.network.name,
    ...flags,
  ]);
  const { status = "not run", sessions = 0, faults = 0 } = report.checks[0] ?? {};
  const played = { sessions, faults, struck: report.networks[0]?.faults ?? 0 };
  if (status === "pass") {
    return { ...trial, played };
  }
  console.error(stdout);
  return { ...trial, played, problems: [...trial.problems, `fallback-equivalence: ${status}`] };
}

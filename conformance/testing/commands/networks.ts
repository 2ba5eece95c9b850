// `npm run networks`: tries the reference on every lab network, and writes docs/network-results.md.
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { networks } from "../../networks/catalog.js";
import { messageOf } from "../../watch.js";
import { inRepository } from "../run-suite.js";
import { inParallel } from "./in-parallel.js";
import { code, markdownTable } from "./markdown.js";
import { compareCarriers, EFFORT, observe, type Trial } from "./network-trial.js";

const SEED = 1;
/** Most of a trial is spent waiting for the network's timers. */
const JOBS = 3 * availableParallelism();

function resultOf({ network, outcome, played, problems }: Trial): string {
  if (problems.length > 0) {
    return `**wrong:** ${problems.join("; ")}`;
  }
  return network.failure ? `no connection: ${code(outcome)}` : `equivalent in ${played?.sessions} sessions`;
}

function page(trials: readonly Trial[], seconds: number): string {
  const right = trials.filter(({ problems }) => problems.length === 0);
  const passable = right.filter(({ network }) => !network.failure).length;
  const rows = trials.map((trial) => [
    code(trial.network.name),
    trial.played ? code(trial.outcome) : "none",
    resultOf(trial),
    trial.played ? `${trial.played.faults} + ${trial.played.struck}` : "",
    trial.causes.map(code).join(", ") || "nothing",
  ]);
  return `# Results by network

The reference client, with default settings, on each of the [lab's ${trials.length} networks](networks.md). The conversation is the
same on ${passable}. On ${right.length - passable}, no connection is possible and the error is the declared one. ${trials.length - right.length} went wrong.

\`npm run networks\` writes this page. It took ${seconds} s with seed ${SEED}, on Node ${process.versions.node} and ${availableParallelism()} cores
(${cpus()[0]?.model}). It needs mitmproxy, nginx and Squid, and an otherwise idle machine, since a diagnosis measures time.

| Column | Meaning |
| --- | --- |
| Carrier | what the client settled on, after one completion from the reference server |
| Result | "equivalent": the suite's \`fallback-equivalence\` check held at \`--effort ${EFFORT}\`, so each schedule had the same outcome on every carrier that works, across switches, and with no network in between |
| Faults | how many struck in that check: the schedules' own, plus the network's occasional ones. A network that always does the same counts none, and a short run may not meet a timed one |
| Diagnosis | the codes that \`towline doctor\` gives. They have to include the network's declared cause |

${markdownTable(["Network", "Carrier", "Result", "Faults", "Diagnosis"], rows)}
`;
}

const started = performance.now();
const observed = await inParallel(networks, JOBS, async (network) => {
  const trial = await observe(network, SEED).catch(
    (error: unknown): Trial => ({ network, outcome: "none", causes: [], problems: [messageOf(error)] }),
  );
  console.error([`${network.name}: ${trial.outcome}`, ...trial.problems].join("; "));
  return trial;
});
// The suite keeps the cores busy, so it runs only once every diagnosis is made.
const trials = await inParallel(observed, JOBS, async (before) => {
  const trial = before.network.failure ? before : await compareCarriers(before, SEED);
  console.error(`${trial.network.name}: ${resultOf(trial)}`);
  return trial;
});
writeFileSync(
  inRepository("docs/network-results.md"),
  page(trials, Math.round((performance.now() - started) / 1000)),
);
const wrong = trials.filter(({ problems }) => problems.length > 0).map(({ network }) => network.name);
console.log(
  `Wrote docs/network-results.md. Of ${trials.length} networks, wrong: ${wrong.join(", ") || "none"}.`,
);
process.exitCode = wrong.length > 0 ? 1 : 0;

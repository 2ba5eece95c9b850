// `npm run seeds -- N`: tests the reference on N new seeds. Any failure or warning is a bug in it, or a false verdict.
import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { ROLES } from "../../reports/list.js";
import { describeVerdict } from "../../reports/terminal.js";
import { runSuite } from "../run-suite.js";
import { inParallel } from "./in-parallel.js";

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text)) {
    throw new InvalidArgumentError("It has to be a whole number from 1 to 99999.");
  }
  return Number(text);
}

const command = new Command("npm run seeds --")
  .description("test the reference client and server on new seeds")
  .argument("<count>", "how many seeds", parseCount)
  .argument("[flags...]", "after another --, flags for towline conformance")
  .option("--jobs <n>", "how many runs at once", parseCount, availableParallelism())
  .parse();
const [count, flags] = command.processedArgs as [number, string[]];
const { jobs } = command.opts<{ jobs: number }>();

const seeds = Array.from({ length: count }, () => randomInt(2 ** 31));
const runs = seeds.flatMap((seed) => ROLES.map((role) => ({ role, seed })));
const results = await inParallel(runs, jobs, async ({ role, seed }) => {
  const started = performance.now();
  const { status, stdout, report } = await runSuite([
    role,
    "--reference",
    "--seed",
    `${seed}`,
    ...flags,
  ]).catch((error: unknown) => ({ status: 1, stdout: `${error}\n`, report: undefined }));
  const seconds = Math.round((performance.now() - started) / 1000);
  const clean = status === 0 && !report?.checks.some(({ failure }) => failure);
  console.error(`${role}, seed ${seed}: ${report ? describeVerdict(report) : "no report"} (${seconds} s)`);
  if (!clean) {
    console.log(stdout);
  }
  return { clean, seconds };
});

const bad = results.filter(({ clean }) => !clean).length;
const longest = Math.max(...results.map(({ seconds }) => seconds));
console.log(
  `${runs.length} runs, ${jobs} at once: ${bad} with a failure or a warning. The longest took ${longest} s.`,
);
process.exitCode = bad > 0 ? 1 : 0;

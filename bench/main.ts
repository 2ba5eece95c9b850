import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { makeCredentials } from "../conformance/networks/pieces/certificates.js";
import { peerOf, runWorkload } from "./harness/run.js";
import type { Settings } from "./harness/stage.js";
import { writeDocs } from "./report/docs.js";
import { describeMachine, libraryVersions } from "./report/machine.js";
import type { Results, WorkloadResult } from "./report/results.js";
import { figuresTable, targetsTable } from "./report/tables.js";
import { workloads } from "./workloads/catalog.js";

interface Flags {
  readonly json?: string;
  readonly only?: readonly string[];
  readonly peer?: readonly string[];
  readonly quick?: boolean;
  readonly tls?: boolean;
  readonly docs?: boolean;
  readonly from?: string;
  readonly cpuProf?: string;
}

const PAGE = new URL("docs/benchmarks.md", import.meta.resolve("towline/package.json"));

async function makeTls(scratch: string): Promise<Settings["tls"]> {
  const { ca, cert, key } = await makeCredentials({ names: ["localhost", "127.0.0.1"] });
  const save = async (name: string, pem: string): Promise<string> => {
    await writeFile(join(scratch, name), pem);
    return join(scratch, name);
  };
  const [caFile, certFile, keyFile] = [
    await save("ca", ca),
    await save("cert", cert),
    await save("key", key),
  ];
  return { cert, key, caFile, certFile, keyFile };
}

function print(result: WorkloadResult): void {
  console.log(
    `## ${result.name} (${Math.round(result.seconds)} s)\n\n${result.title}.\n\n${figuresTable(result)}\n`,
  );
}

/** The command that measures the same again, without the paths of this machine. */
function commandOf({ only = [], peer = [], quick, tls }: Flags): string {
  const flags = [only.map((name) => `--only ${name}`), peer.map((name) => `--peer ${name}`)].flat();
  if (quick) flags.push("--quick");
  if (tls) flags.push("--tls");
  return ["npm run bench", ...(flags.length > 0 ? ["--", ...flags] : [])].join(" ");
}

async function measure(flags: Flags): Promise<Results> {
  const { only, peer = [], quick = false, tls = false, cpuProf } = flags;
  const done: WorkloadResult[] = [];
  const results: Results = {
    command: commandOf(flags),
    date: new Date().toISOString().slice(0, 10),
    machine: describeMachine(),
    versions: libraryVersions(),
    quick,
    profiled: cpuProf !== undefined,
    tls,
    workloads: done,
  };
  const save = async () =>
    flags.json && (await writeFile(flags.json, `${JSON.stringify(results, null, 2)}\n`));
  // A file that cannot be written is found now, and a run that is cut short keeps what it has.
  await save();
  const scratch = await mkdtemp(join(tmpdir(), "towline-bench-"));
  try {
    const profileDirectory = cpuProf && resolve(cpuProf);
    const settings = { quick, scratch, profileDirectory, tls: tls ? await makeTls(scratch) : undefined };
    for (const workload of workloads.filter(({ name }) => only?.includes(name) ?? true)) {
      console.error(`running ${workload.name}`);
      const result = await runWorkload(workload, settings, peer);
      done.push(result);
      print(result);
      await save();
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  return results;
}

async function load(file: string): Promise<Results> {
  const text = await readFile(file, "utf8");
  try {
    const results: Results = JSON.parse(text);
    results.workloads.forEach(print);
    return results;
  } catch (cause) {
    throw new Error(`${file} is not a file that --json wrote`, { cause });
  }
}

async function bench(flags: Flags): Promise<void> {
  const results = flags.from ? await load(flags.from) : await measure(flags);
  console.log(`## Targets\n\n${targetsTable(results.workloads)}`);
  if (results.quick) console.log("\nThese are the sizes of --quick, so the figures mean nothing.");
  if (results.workloads.some(({ rows }) => rows.some(({ error }) => error !== undefined)))
    process.exitCode = 1;
  if (flags.docs) await writeDocs(results, PAGE);
}

const peers = new Set(workloads.flatMap(({ contenders }) => contenders.map(peerOf)));
await new Command("npm run bench --")
  .description(
    "measure Towline beside its peers; a missed target is reported, and only a failed run exits with 1",
  )
  .option("--json <file>", "also write every sample and verdict to this file")
  .addOption(new Option("--only <workload...>", "run only these").choices(workloads.map(({ name }) => name)))
  .addOption(
    new Option("--peer <name...>", "run only these beside Towline").choices([
      ...new Set(["towline", ...peers]),
    ]),
  )
  .option("--quick", "tiny sizes and one round, to see that everything runs")
  .option("--tls", "put TLS on the connections")
  .option("--cpu-prof <directory>", "write a CPU profile of each of Towline's processes")
  .addOption(
    new Option("--docs", "rewrite the figures in docs/benchmarks.md").conflicts(["quick", "cpuProf"]),
  )
  .addOption(
    new Option("--from <file>", "report a saved run, and measure nothing").conflicts([
      "json",
      "only",
      "peer",
      "quick",
      "tls",
      "cpuProf",
    ]),
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .action(bench)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(`bench: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  });

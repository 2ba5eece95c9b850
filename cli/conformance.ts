import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { Argument, Command, InvalidArgumentError } from "commander";
import { clientChecks } from "../conformance/checks/client-checks.js";
import { serverChecks } from "../conformance/checks/server-checks.js";
import { defaultNetworks, findNetwork, networks } from "../conformance/networks/catalog.js";
import type { Role } from "../conformance/peer/wire.js";
import type { CheckResult, Report } from "../conformance/reports/report.js";
import { formatProgress, formatReport } from "../conformance/reports/terminal.js";
import type { Target } from "../conformance/rigs.js";
import { DEFAULT_PATIENCE_MS, type RunOptions, runConformance } from "../conformance/runner.js";
import { loadSchedule, type Saved, saveSchedule } from "../conformance/schedules/saved.js";
import { messageOf } from "../conformance/watch.js";
import { environmentToken, repeatable } from "./options.js";

interface Flags {
  readonly reference?: boolean;
  readonly url?: string;
  readonly network?: readonly string[];
  readonly only?: readonly string[];
  readonly seed?: number;
  readonly effort?: number;
  readonly timeout?: number;
  readonly replay?: string;
  readonly json?: string;
}

type Refuse = (message: string) => never;

export function conformanceCommand(): Command {
  const defaults = defaultNetworks.map(({ name }) => name).join(", ");
  return new Command("conformance")
    .description("test a client or a server against the specification")
    .usage("client|server [options] (--reference | --url URL | -- COMMAND...)")
    .addArgument(new Argument("<role>", "what to test").choices(["client", "server"]))
    .argument("[command...]", "the adapter to run")
    .option("--reference", "test the reference implementation")
    .option("--url <url>", "test a running server, with the token in TOWLINE_TOKEN")
    .option("--network <name>", `a network to test on; may be repeated (default: ${defaults})`, repeatable)
    .option("--only <check>", "run only this check; may be repeated", repeatable)
    .option("--seed <n>", "the seed of the generated schedules (default: random)", parseSeed)
    .option("--effort <factor>", "multiplies the number of generated schedules (default: 1)", parsePositive)
    .option(
      "--timeout <seconds>",
      `the wait that counts as a hang (default: ${DEFAULT_PATIENCE_MS / 1000})`,
      parsePositive,
    )
    .option("--replay <file>", "play a saved schedule, and nothing else")
    .option("--json <file>", "write the report as JSON")
    .action(async (role: Role, adapter: string[], flags: Flags, command: Command) => {
      const options = runOptions(role, adapter, flags, (message) =>
        command.error(`error: ${message}`, { exitCode: 2 }),
      );
      const run = await runConformance({
        ...options,
        onResult: (result) => process.stderr.write(formatProgress(result)),
      });
      const report = { ...run, checks: run.checks.map((check) => withReplay(check, run, adapter, flags)) };
      process.stdout.write(formatReport(report));
      if (flags.json) {
        writeFileSync(flags.json, `${JSON.stringify(report, undefined, 2)}\n`);
      }
      if (report.verdict === "fail") {
        process.exitCode = 1;
      }
    });
}

function runOptions(role: Role, adapter: readonly string[], flags: Flags, refuse: Refuse): RunOptions {
  const saved = flags.replay === undefined ? undefined : readSaved(flags.replay, role, flags, refuse);
  const names = flags.network ?? (saved && [saved.network]);
  const only = saved ? [saved.check] : flags.only;
  const ids = (role === "client" ? clientChecks : serverChecks).map(({ id }) => id);
  for (const id of only?.filter((one) => !ids.includes(one)) ?? []) {
    refuse(`there is no ${role} check "${id}". The checks are: ${ids.join(", ")}`);
  }
  const find = (name: string) =>
    findNetwork(name) ??
    refuse(`there is no network "${name}". The networks are: ${networks.map((one) => one.name).join(", ")}`);
  return {
    role,
    target: targetOf(role, adapter, flags, refuse),
    networks: names ? [...new Set(names)].map(find) : defaultNetworks,
    only,
    seed: flags.seed ?? saved?.seed ?? randomInt(2 ** 31),
    effort: flags.effort,
    replay: saved?.schedule,
    patienceMs: flags.timeout && flags.timeout * 1000,
  };
}

function targetOf(role: Role, adapter: readonly string[], { reference, url }: Flags, refuse: Refuse): Target {
  if ([reference, url !== undefined, adapter.length > 0].filter(Boolean).length !== 1) {
    refuse("give exactly one of --reference, --url URL and -- COMMAND");
  }
  if (url === undefined) {
    const script = fileURLToPath(new URL(`../conformance/subjects/reference-${role}.js`, import.meta.url));
    return { command: reference ? [process.execPath, script] : adapter };
  }
  if (role === "client") {
    refuse("--url tests a server. A client needs an adapter: -- COMMAND");
  }
  if (!/^https?:\/\/[^@?#]+$/.test(url) || !URL.canParse(url)) {
    refuse("--url takes a base URL that starts with http:// or https://, with no password or query");
  }
  return { url, token: environmentToken() ?? refuse("--url needs the server's token in TOWLINE_TOKEN") };
}

function readSaved(path: string, role: Role, flags: Flags, refuse: Refuse): Saved {
  let saved: Saved;
  try {
    saved = loadSchedule(path);
  } catch (error) {
    refuse(`cannot replay ${path}: ${messageOf(error)}`);
  }
  if (saved.role !== role || flags.only) {
    refuse(
      flags.only ? "--replay names its own check, so leave out --only" : `${path} is for a ${saved.role}`,
    );
  }
  return saved;
}

/** Saves a failure's schedule, and adds the command that shows the failure again. */
function withReplay(check: CheckResult, { role, seed }: Report, adapter: readonly string[], flags: Flags) {
  const { failure, id, network } = check;
  if (!failure) {
    return check;
  }
  const { schedule } = failure;
  const script = process.argv[1] ?? "towline";
  const words = [
    ...(basename(script) === "towline" ? ["npx", "towline"] : ["node", script]),
    ...["conformance", role],
    ...(schedule
      ? ["--replay", saveSchedule({ role, check: id, network, seed, schedule })]
      : ["--only", id, "--network", network, "--seed", `${seed}`]),
    ...(flags.timeout ? ["--timeout", `${flags.timeout}`] : []),
    ...(flags.reference ? ["--reference"] : flags.url ? ["--url", flags.url] : ["--", ...adapter]),
  ];
  return { ...check, failure: { ...failure, replay: words.map(shellWord).join(" ") } };
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function parseSeed(text: string): number {
  if (!/^\d{1,15}$/.test(text)) {
    throw new InvalidArgumentError("A seed is a whole number.");
  }
  return Number(text);
}

function parsePositive(text: string): number {
  const number = Number(text);
  if (!(number > 0 && number <= 100_000)) {
    throw new InvalidArgumentError("It has to be a number above 0, and at most 100000.");
  }
  return number;
}

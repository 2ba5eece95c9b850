import { writeFileSync } from "node:fs";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { defaultNetworks } from "../conformance/networks/catalog.js";
import type { Role } from "../conformance/peer/wire.js";
import { formatHtml } from "../conformance/reports/html.js";
import { formatJunit } from "../conformance/reports/junit.js";
import { formatList, listChecks, ROLES } from "../conformance/reports/list.js";
import { formatProgress, formatReport } from "../conformance/reports/terminal.js";
import { asText, formatJson } from "../conformance/reports/text.js";
import { DEFAULT_PATIENCE_MS, runConformance } from "../conformance/runner.js";
import { conceal } from "../conformance/secrets.js";
import { prepareOutputs, readInput } from "./conformance/files.js";
import { withReplay } from "./conformance/replay.js";
import { type Flags, type Refuse, runOptions } from "./conformance/run-options.js";
import { environmentToken, repeatable } from "./options.js";

export function conformanceCommand(): Command {
  const defaults = defaultNetworks.map(({ name }) => name).join(", ");
  return new Command("conformance")
    .usage("client|server [options] (--reference | --url URL | -- COMMAND...)")
    .addArgument(new Argument("[role]", "what to test").choices(ROLES))
    .argument("[command...]", "the adapter to run")
    .option("--reference", "test the reference implementation")
    .option("--url <url>", "test a running server, with the token in TOWLINE_TOKEN")
    .addOption(
      new Option("--socket", "talk to the adapter on a loopback socket, not on stdio").conflicts("url"),
    )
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
    .option("--schedules <folder>", "where to save failing schedules (default: a temporary folder)")
    .option("--budget <seconds>", "start nothing after this long; the rest is not exercised", parsePositive)
    .option("--baseline <file>", "known failures, one a line: CHECK [on NETWORK] [RULE]")
    .option("--json [file]", "write the report or the list as JSON; with no file, to stdout")
    .option("--junit <file>", "write the report as JUnit XML")
    .option("--html <file>", "write the report as one HTML file")
    .addOption(new Option("--list", "describe the checks and their rules").conflicts(["junit", "html"]))
    .addCommand(compareCommand())
    .action(async (role: Role | undefined, adapter: string[], flags: Flags, command: Command) => {
      const refuse = refusal(command);
      // A reader that leaves early, as `head` does, must not cost the run its reports.
      for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
      if (flags.list) {
        prepareOutputs(flags, refuse);
        const checks = (role ? [role] : ROLES).flatMap(listChecks);
        print(formatList(checks), { checks }, flags);
      } else {
        await test(role ?? refuse("say what to test: client or server"), adapter, flags, refuse);
      }
    });
}

function compareCommand(): Command {
  return new Command("compare")
    .description("show what changed between two JSON reports; fails if a check broke")
    .argument("<before>")
    .argument("<after>")
    .action(async (first: string, second: string, _flags: unknown, command: Command) => {
      const { compareReports, formatComparison, isWorse, parseReport } = await import(
        "../conformance/reports/compare.js"
      );
      const refuse = refusal(command);
      const [before, after] = [readInput(first, parseReport, refuse), readInput(second, parseReport, refuse)];
      if (before.role !== after.role) {
        refuse(`${first} is about a ${before.role}, and ${second} about a ${after.role}`);
      }
      const flags = command.optsWithGlobals<Flags>();
      prepareOutputs(flags, refuse, [first, second]);
      const changes = compareReports(before, after);
      print(formatComparison(before, after, changes), { changes }, flags);
      process.exitCode = isWorse(before, after, changes) ? 1 : 0;
    });
}

function refusal(command: Command): Refuse {
  return (message) => command.error(`error: ${asText(message)}`, { exitCode: 2 });
}

async function test(role: Role, adapter: readonly string[], flags: Flags, refuse: Refuse): Promise<void> {
  const options = runOptions(role, adapter, flags, refuse);
  prepareOutputs(flags, refuse);
  // An adapter inherits the variable, even where the suite does not use it.
  conceal(environmentToken() ?? "");
  const run = await runConformance({
    ...options,
    onResult: (result) => process.stderr.write(formatProgress(result)),
  });
  const report = { ...run, checks: run.checks.map((check) => withReplay(check, run, adapter, flags)) };
  print(formatReport(report), report, flags);
  if (flags.junit) {
    writeFileSync(flags.junit, formatJunit(report));
  }
  if (flags.html) {
    writeFileSync(flags.html, formatHtml(report));
  }
  process.exitCode = report.verdict === "fail" ? 1 : 0;
}

function print(text: string, data: unknown, { json }: Flags): void {
  process.stdout.write(json === true ? formatJson(data) : text);
  if (typeof json === "string") {
    writeFileSync(json, formatJson(data));
  }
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

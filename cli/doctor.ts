import { Command, InvalidArgumentError, Option } from "commander";
import { type Check, diagnose } from "../reference-impl/doctor/index.js";
import { type ClientFlags, clientCommand, connectOptions } from "./client-options.js";
import { printable } from "./terminal.js";

interface DoctorFlags extends ClientFlags {
  readonly json?: boolean;
  readonly idle?: number;
}

const MARKS = { pass: "ok", warn: "WARN", fail: "FAIL", skip: "-" } as const;

function parseSeconds(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Give a number of seconds above 0.");
  return Number(text);
}

function print({ id, status, code, message, remedy }: Check): void {
  const line = `${MARKS[status].padEnd(5)} ${id.padEnd(12)} ${message}${code ? ` [${code}]` : ""}`;
  console.log(printable(line.replace(/\s*\n\s*/g, " ")));
  if (remedy) console.log(`${" ".repeat(19)}${remedy}`);
}

async function run(url: URL, flags: DoctorFlags): Promise<void> {
  const options = { ...(await connectOptions(flags)), idleMs: flags.idle && flags.idle * 1000 };
  // The reader may leave early, as `head` does.
  process.stdout.on("error", () => process.exit(1));
  if (!flags.json) console.log(`Checking the way to ${url.origin}${url.pathname}\n`);
  const diagnosis = await diagnose(url, flags.json ? options : { ...options, onCheck: print });
  // Where no carrier works, the last needs the least of the path, so its failure is the cause.
  const failed = diagnosis.checks.findLast(({ status }) => status === "fail");
  if (flags.json) console.log(printable(JSON.stringify(diagnosis, null, 2)));
  else if (diagnosis.ok) console.log(`\nTowline works here, over ${diagnosis.carrier}.`);
  else console.log(`\nTowline does not work here yet: the ${failed?.id} check failed [${failed?.code}].`);
  process.exitCode = diagnosis.ok ? 0 : 1;
}

export function doctorCommand(): Command {
  return clientCommand(new Command("doctor"))
    .option("--json", "print the result as JSON")
    .addOption(
      new Option("--idle [seconds]", "also look for an idle cut-off, for this long")
        .preset("90")
        .argParser(parseSeconds),
    )
    .action(run);
}

#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { printable } from "./terminal.js";

interface Entry {
  readonly description: string;
  load(): Promise<Command>;
}

/** Only the command that is named is loaded, so that none pays for the others' start-up. */
const COMMANDS: Record<string, Entry> = {
  conformance: {
    description: "test a client or a server against the specification",
    load: async () => (await import("./conformance.js")).conformanceCommand(),
  },
  serve: {
    description: "run the reference server, behind the token in TOWLINE_TOKEN",
    load: async () => (await import("./serve.js")).serveCommand(),
  },
  ask: {
    description: "give the agent a task, and run its tools as an editor would",
    load: async () => (await import("./ask.js")).askCommand(),
  },
  diffs: {
    description: "show the changes that a server has recorded for a workspace, as a patch for git apply",
    load: async () => (await import("./diffs.js")).diffsCommand(),
  },
  pipe: {
    description: "join stdin and stdout to the server's command of that name, and exit with its status",
    load: async () => (await import("./pipe.js")).pipeCommand(),
  },
  doctor: {
    description: "say what works on this network, what does not, and what to do; safe to paste into a ticket",
    load: async () => (await import("./doctor.js")).doctorCommand(),
  },
  lab: {
    description: "put a troublesome network in front of any HTTP server",
    load: async () => (await import("./lab.js")).labCommand(),
  },
};

function throwOnExit(command: Command): void {
  command.exitOverride();
  command.commands.forEach(throwOnExit);
}

const { version, description } = createRequire(import.meta.url)("towline/package.json") as Record<
  string,
  string
>;
const program = new Command("towline").description(description ?? "").version(version ?? "");
const named = process.argv.slice(2).find((word) => word !== "help" && !word.startsWith("-"));
for (const [name, entry] of Object.entries(COMMANDS))
  program.addCommand(
    (name === named ? await entry.load() : new Command(name)).description(entry.description),
  );
throwOnExit(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(`towline: ${printable(error instanceof Error ? error.message : String(error))}`);
    process.exitCode = 1;
  }
}

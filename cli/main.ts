#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { printable } from "./terminal.js";

/** Each command is loaded only when it is needed, so that none pays for the others' start-up. */
const COMMANDS: Record<string, () => Promise<Command>> = {
  conformance: async () => (await import("./conformance.js")).conformanceCommand(),
  serve: async () => (await import("./serve.js")).serveCommand(),
  ask: async () => (await import("./ask.js")).askCommand(),
  diffs: async () => (await import("./diffs.js")).diffsCommand(),
  pipe: async () => (await import("./pipe.js")).pipeCommand(),
  doctor: async () => (await import("./doctor.js")).doctorCommand(),
  lab: async () => (await import("./lab.js")).labCommand(),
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
const named = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) program.addCommand(await load());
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

import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../reference-impl/session/errors.js";
import { checkServerName } from "../reference-impl/tools/mcp/names.js";
import { workspaceRoot } from "../reference-impl/tools/workspace.js";
import type { AskFlags } from "./ask/run.js";
import { clientCommand } from "./client-options.js";
import { namedCommands, repeatable } from "./options.js";

function parsePrompt(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("The prompt is empty.");
  return text;
}

function parseWorkspace(path: string): string {
  try {
    return workspaceRoot(path);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function parseMcp(text: string, earlier?: ReadonlyMap<string, string>): Map<string, string> {
  const servers = namedCommands(text, earlier);
  try {
    for (const name of servers.keys()) checkServerName(name);
    return servers;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

async function ask(url: URL, prompt: string, flags: Partial<AskFlags>, command: Command): Promise<void> {
  const { AskRun } = await import("./ask/run.js");
  const run = new AskRun({ ...flags, workspace: flags.workspace ?? workspaceRoot(".") });
  await run.run(url, prompt, (message) => command.error(message));
}

export function askCommand(): Command {
  return clientCommand(new Command("ask"))
    .argument("<prompt>", "what the agent should do", parsePrompt)
    .option(
      "--workspace <dir>",
      "the directory that the agent works in (default: the current one)",
      parseWorkspace,
    )
    .option(
      "--allow <tool>",
      "run this tool without asking; a * at the end matches any rest of a name",
      repeatable,
    )
    .option(
      "--mcp <name=command>",
      "offer the tools of an MCP server, given by its command or its URL",
      parseMcp,
    )
    .option("--conversation <file>", "continue from the turns in this file, and add this one to it")
    .option("--json", "print the events as JSON lines")
    .action(ask);
}

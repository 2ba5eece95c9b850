import { type Command, InvalidArgumentError, Option } from "commander";
import { scriptedAgent } from "../reference-impl/agent/scripted.js";
import { type Agent, TowlineError } from "../reference-impl/server/index.js";

export interface AgentFlags {
  readonly demo?: boolean;
  readonly modelUrl?: string;
  readonly model?: string;
  readonly check?: string;
  readonly maxSteps?: number;
}

function noModel(): never {
  throw new TowlineError(
    "unavailable",
    "this server has no model: start it with --model-url and --model, or with --demo for a scripted agent",
  );
}

function parseSteps(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

/** Adds the flags that choose the agent. */
export function addAgentOptions(command: Command): Command {
  return command
    .option(
      "--model-url <url>",
      "an OpenAI-compatible base URL, usually ending in /v1; the key is OPENAI_API_KEY",
    )
    .option("--model <name>", "the model to ask there")
    .option("--check <command>", "a command that must pass in the editor's workspace before a task is done")
    .option("--max-steps <count>", "the most requests to the model in one task (default: 40)", parseSteps)
    .addOption(
      new Option("--demo", "serve a scripted agent that has no model").conflicts([
        "modelUrl",
        "model",
        "check",
        "maxSteps",
      ]),
    );
}

/** The agent that the flags ask for. */
export async function agentOf(flags: AgentFlags, command: Command): Promise<Agent> {
  if (flags.demo) return scriptedAgent;
  if (!flags.modelUrl !== !flags.model) command.error("error: --model-url and --model go together");
  return { complete: noModel, task: noModel };
}

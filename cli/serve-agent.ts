import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_MAX_STEPS, managerAgent } from "../reference-impl/agent/manager.js";
import { openAiModel } from "../reference-impl/agent/openai-model.js";
import { scriptedAgent } from "../reference-impl/agent/scripted.js";
import { type Agent, TowlineError } from "../reference-impl/server/index.js";
import { messageOf } from "../reference-impl/session/errors.js";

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
    .option(
      "--max-steps <count>",
      `the most replies from the model in one task (default: ${DEFAULT_MAX_STEPS})`,
      parseSteps,
    )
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
  const { demo, modelUrl: url, model, check, maxSteps } = flags;
  if (demo) return scriptedAgent;
  if ([url, model, check, maxSteps].every((flag) => flag === undefined))
    return { complete: noModel, task: noModel };
  if (!url || !model) command.error("error: an agent with a model needs both --model-url and --model");
  try {
    return managerAgent({
      model: openAiModel({ url, model, apiKey: process.env.OPENAI_API_KEY }),
      check,
      maxSteps,
    });
  } catch (error) {
    if (error instanceof TowlineError && error.code === "failed_precondition") throw error;
    command.error(`error: ${messageOf(error)}`);
  }
}

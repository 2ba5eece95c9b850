import type { TaskRequest } from "../exchanges/task/agent.js";
import {
  type JsonObject,
  parseObject,
  type ToolDescription,
  type ToolResult,
} from "../exchanges/tool/tool.js";
import { messageOf } from "../session/errors.js";
import type { ModelCall } from "./model.js";

/** The manager answers this tool itself. */
export const PLAN_TOOL: ToolDescription = {
  name: "update_plan",
  description: "Show the user your plan, in place of any earlier one.",
  inputSchema: {
    type: "object",
    properties: { steps: { type: "array", items: { type: "string" }, description: "Short steps, in order" } },
    required: ["steps"],
  },
};

/** How many of one reply's calls are open at once, well within a session's default limit on channels. */
const MAX_OPEN_CALLS = 64;

const READ_TOOL = "read_file";
const CHANGE_TOOLS = ["write_file", "edit_file", "delete_file"];

const OUTCOME_NOTES: Record<ToolResult["outcome"], string> = {
  success: "",
  failure: "Failed: ",
  denied: "The user denied this call. Do not try it again, or work around it: ",
  cancelled: "Cancelled: ",
  unknown: "It is not known whether this call took effect. Find out before you repeat it: ",
};

/** The call's arguments, if they are a JSON object. Models write nothing at all for a tool that takes none. */
export function inputOf({ argumentsJson }: ModelCall): JsonObject | undefined {
  return parseObject(argumentsJson.trim() || "{}");
}

/** The steps of a sound call of the plan tool. */
export function stepsOf(call: ModelCall): string[] | undefined {
  const steps = call.name === PLAN_TOOL.name && inputOf(call)?.steps;
  return Array.isArray(steps) && steps.length > 0 && steps.every((step) => typeof step === "string")
    ? steps
    : undefined;
}

/** One task's tools, under names that providers accept. */
export class Toolbox {
  readonly descriptions: ToolDescription[] = [PLAN_TOOL];
  readonly #tools: TaskRequest["tools"];
  /** From the name that the model sees to the editor's. */
  readonly #names = new Map<string, string>();

  constructor(tools: TaskRequest["tools"]) {
    this.#tools = tools;
    for (const [i, tool] of tools.offered.entries()) {
      let name = tool.name.replace(/[^\w-]/g, "_").slice(0, 64);
      for (let n = 0; name === "" || name === PLAN_TOOL.name || this.#names.has(name); n++)
        name = `${name.slice(0, 48)}_${i}_${n}`;
      this.#names.set(name, tool.name);
      this.descriptions.push({ ...tool, name });
    }
  }

  /** A plan's step that stands for the call, or nothing if the call will not reach the editor. */
  describe(call: ModelCall): string | undefined {
    const name = this.#names.get(call.name);
    const input = inputOf(call);
    if (!name || !input) return undefined;
    const subject = [input.path, input.command].find((value) => typeof value === "string");
    return subject ? `${name} ${subject.replace(/\s+/g, " ").slice(0, 100).toWellFormed()}` : name;
  }

  /**
   * Runs the calls side by side, and gives what the model is told of each. A bad call is its to put right.
   *
   * Reads wait for the changes in the same reply. The editor anchors a change to the latest read, and the model wrote
   * these changes without having seen these reads (TOL-7).
   */
  async run(calls: readonly ModelCall[]): Promise<string[]> {
    const answers: string[] = [];
    const changes = calls.some(({ name }) => CHANGE_TOOLS.includes(name));
    const waits = ({ name }: ModelCall): boolean => changes && name === READ_TOOL;
    for (const late of [false, true]) {
      const queue = calls.entries();
      const work = async (): Promise<void> => {
        for (const [i, call] of queue) if (waits(call) === late) answers[i] = await this.#answer(call);
      };
      await Promise.all(calls.slice(0, MAX_OPEN_CALLS).map(work));
    }
    return answers;
  }

  async #answer(call: ModelCall): Promise<string> {
    if (call.name === PLAN_TOOL.name)
      return stepsOf(call) ? "The plan is shown. Carry it out." : 'Failed: give {"steps": ["...", "..."]}.';
    const name = this.#names.get(call.name);
    if (name === undefined)
      return `Failed: there is no such tool. There are: ${this.descriptions.map((tool) => tool.name).join(", ")}.`;
    const input = inputOf(call);
    if (!input)
      return `Failed, and nothing was run: the arguments have to be one JSON object. You wrote: ${call.argumentsJson.slice(0, 500)}`;
    try {
      const { outcome, text } = await this.#tools.call(name, input);
      return OUTCOME_NOTES[outcome] + text || "Done, with no output.";
    } catch (error) {
      return `Failed, and nothing was run: ${messageOf(error)}`;
    }
  }
}

import { createInterface, type Interface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Approve, ToolCall } from "../../reference-impl/client/index.js";
import { messageOf } from "../../reference-impl/session/errors.js";
import type { WorkspaceTool } from "../../reference-impl/tools/index.js";
import type { Screen } from "./screen.js";
import { callLabel, diffTitle, inline, quoted } from "./wording.js";

/** Lines that were typed before a question are read and dropped in this time, so that they cannot answer it. */
const TYPE_AHEAD_MS = 100;
/** Characters that take no room on the screen. */
const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Whether `--allow pattern` covers a tool. */
export function allows(pattern: string, name: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}

/** All that a call will run or change, uncut. */
async function details({ input }: ToolCall, tool: WorkspaceTool | undefined): Promise<string> {
  const json = JSON.stringify(input, undefined, 2);
  if (tool?.preview) {
    return tool.preview(input).then(
      (diff) => `${diffTitle(diff)}\n${diff.hunks}`,
      (error: unknown) => `${json}\nAs the files are now, this would fail: ${messageOf(error)}`,
    );
  }
  const { command, ...rest } = input;
  return typeof command === "string" && Object.keys(rest).length === 0 ? command : json;
}

/** Decides on calls: by `--allow`, else by asking at a terminal, one call at a time, else by denying them. */
export class Approval {
  readonly #screen: Screen;
  readonly #tools: readonly WorkspaceTool[];
  readonly #allowed: string[];
  readonly #hinted = new Set<string>();
  #canAsk = process.stdin.isTTY && process.stderr.isTTY;
  #lines: Interface | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(screen: Screen, tools: readonly WorkspaceTool[], allowed: readonly string[]) {
    this.#screen = screen;
    this.#tools = tools;
    this.#allowed = [...allowed];
  }

  readonly approve: Approve = (call, { signal }) => {
    if (this.#isAllowed(call)) return true;
    const decision = this.#queue.then(() => this.#decide(call, signal));
    this.#queue = decision.catch(() => {});
    return decision;
  };

  /** Lets go of stdin. */
  close(): void {
    this.#canAsk = false;
    this.#lines?.close();
  }

  #isAllowed({ name }: ToolCall): boolean {
    return this.#allowed.some((pattern) => allows(pattern, name));
  }

  async #decide(call: ToolCall, signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return false;
    if (this.#isAllowed(call)) return true;
    if (!this.#canAsk) return this.#deny(call);
    // The terminal does the line editing, so Ctrl-C stays a signal and there is no mode to restore.
    this.#lines ??= createInterface({ input: process.stdin, terminal: false }).on("close", () => {
      this.#canAsk = false;
    });
    const lines = this.#lines;
    await sleep(TYPE_AHEAD_MS);
    const tool = this.#tools.find(({ name }) => name === call.name);
    const text = await details(call, tool);
    if (signal.aborted) return false;
    if (!this.#canAsk) return this.#deny(call);
    const shown = quoted(text.replace(INVISIBLE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`));
    const count = shown.split("\n").length - 1;
    const above = count > 1 ? ` (${count} lines above)` : "";
    const question = `${callLabel(call)} needs approval:\n${shown}Allow${above}? [y]es, [N]o, [a]ll ${call.name} calls: `;
    const answer = await this.#screen.question(question, () => nextLine(lines, signal));
    if (/^(a|all)$/i.test(answer)) this.#allowed.push(call.name);
    return /^(y|yes|a|all)$/i.test(answer);
  }

  #deny({ name }: ToolCall): false {
    if (!this.#hinted.has(name))
      this.#screen.progress(
        `towline: there is no terminal to ask at; to let ${inline(name)} run, add --allow ${inline(name)}\n`,
      );
    this.#hinted.add(name);
    return false;
  }
}

/** The next line that is typed. Empty if the input ends or the question no longer matters. */
function nextLine(lines: Interface, signal: AbortSignal): Promise<string> {
  return new Promise((resolve) => {
    const settle = (line: string): void => {
      lines.off("line", settle).off("close", withdraw);
      signal.removeEventListener("abort", withdraw);
      resolve(line.trim());
    };
    const withdraw = (): void => {
      process.stderr.write("(not answered)\n");
      settle("");
    };
    lines.on("line", settle).on("close", withdraw);
    signal.addEventListener("abort", withdraw);
  });
}

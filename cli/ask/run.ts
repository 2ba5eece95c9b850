import { type Client, connect, type Tool, TowlineError } from "../../reference-impl/client/index.js";
import { messageOf } from "../../reference-impl/session/errors.js";
import {
  connectMcp,
  type McpServer,
  type McpTools,
  type WorkspaceTool,
  workspaceTools,
} from "../../reference-impl/tools/index.js";
import { type ClientFlags, connectOptions } from "../client-options.js";
import { watchInterrupts } from "../interrupts.js";
import { printable } from "../terminal.js";
import { Approval, allows } from "./approval.js";
import { openConversation } from "./conversation.js";
import { DiffRecorder } from "./diff-recorder.js";
import { jsonReport, type Report, TextReport } from "./report.js";
import { Screen } from "./screen.js";

/** How long the end waits for the server to confirm the diffs. */
const SETTLE_MS = 10_000;

export interface AskFlags extends ClientFlags {
  /** A real path. */
  readonly workspace: string;
  readonly allow?: readonly string[];
  readonly mcp?: ReadonlyMap<string, string>;
  readonly conversation?: string;
  readonly json?: boolean;
}

function mcpServers(flags: AskFlags): Record<string, McpServer> {
  const servers = Array.from(flags.mcp ?? [], ([name, target]): [string, McpServer] => [
    name,
    /^https?:\/\/\S+$/i.test(target) ? { url: target } : { command: target },
  ]);
  return Object.fromEntries(servers);
}

/** One run of `towline ask`. */
export class AskRun {
  readonly #flags: AskFlags;
  readonly #interrupts = watchInterrupts();
  readonly #screen = new Screen();
  readonly #report: Report;
  /** The calls that may still change a file. */
  readonly #changing = new Set<Promise<unknown>>();
  #mcp: McpTools | undefined;
  #client: Client | undefined;
  #diffs: DiffRecorder | undefined;
  #approval: Approval | undefined;

  constructor(flags: AskFlags) {
    this.#flags = flags;
    this.#report = flags.json ? jsonReport(this.#screen) : new TextReport(this.#screen);
  }

  /** Throws if the task fails. `wrongUsage` is for a fault in the flags that shows only once the tools are known. */
  async run(url: URL, prompt: string, wrongUsage: (message: string) => never): Promise<void> {
    const { stop } = this.#interrupts;
    let failure: unknown;
    try {
      const tools = await this.#tools();
      const names = tools.map(({ name }) => name);
      const unknown = this.#flags.allow?.find((pattern) => !names.some((name) => allows(pattern, name)));
      if (unknown !== undefined)
        wrongUsage(`error: --allow ${unknown} names no tool. There are: ${names.join(", ")}`);
      await this.#converse(url, prompt, tools);
    } catch (error) {
      failure = stop.aborted ? stop.reason : error;
    }
    const cancelled = failure !== undefined && stop.aborted && process.exitCode !== undefined;
    await this.#finish(cancelled, cancelled ? undefined : failure);
    if (failure !== undefined && !cancelled) throw failure;
  }

  async #tools(): Promise<WorkspaceTool[]> {
    const tools = workspaceTools({
      root: this.#flags.workspace,
      onDiff: (diff) => {
        this.#diffs?.record(diff);
        this.#report.show({ type: "diff", ...diff });
      },
    });
    this.#mcp = await connectMcp(mcpServers(this.#flags), { signal: this.#interrupts.stop });
    return [...tools.map((tool) => (tool.preview ? this.#watched(tool) : tool)), ...this.#mcp.tools];
  }

  /** A change can land just after its task has ended, and its diff must still be recorded. */
  #watched(tool: Tool): Tool {
    return {
      ...tool,
      run: (input, context) => {
        const running = Promise.resolve(tool.run(input, context));
        this.#changing.add(running);
        return running.finally(() => this.#changing.delete(running));
      },
    };
  }

  async #converse(url: URL, prompt: string, tools: readonly WorkspaceTool[]): Promise<void> {
    const { workspace, allow = [], conversation: file } = this.#flags;
    const signal = this.#interrupts.stop;
    const conversation = file === undefined ? undefined : await openConversation(file);
    this.#client = await connect(url, { ...(await connectOptions(this.#flags)), signal });
    this.#diffs = new DiffRecorder(this.#client, workspace);
    this.#approval = new Approval(this.#screen, tools, allow);
    const { approve } = this.#approval;
    let answer = "";
    for await (const event of this.#client.task(prompt, {
      tools,
      approve,
      turns: conversation?.turns,
      signal,
    })) {
      this.#report.show(event);
      if (conversation && event.type === "text") answer += event.text;
      await this.#screen.ready(signal);
    }
    await conversation?.add({ prompt, answer });
  }

  async #finish(cancelled: boolean, failure: unknown): Promise<void> {
    this.#approval?.close();
    await Promise.allSettled(this.#changing);
    const impatient = new AbortController();
    const timer = setTimeout(() => impatient.abort(), SETTLE_MS);
    const { stop, hurry } = this.#interrupts;
    const warning = await this.#diffs?.settle(
      AbortSignal.any([impatient.signal, stop.aborted ? hurry : stop]),
    );
    clearTimeout(timer);
    const error = {
      code: failure instanceof TowlineError ? failure.code : "failed",
      message: messageOf(failure),
    };
    this.#report.show({
      type: "end",
      ...(failure === undefined ? { status: cancelled ? "cancelled" : "done" } : { status: "failed", error }),
      unrecorded: this.#diffs?.unrecorded ?? 0,
    });
    if (cancelled) this.#screen.progress("towline: the task was cancelled\n");
    if (warning) this.#screen.progress(`towline: ${printable(warning)}\n`);
    await Promise.all([this.#client?.close(), this.#mcp?.close()]);
  }
}

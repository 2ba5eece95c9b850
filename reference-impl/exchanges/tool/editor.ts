import {
  type ToolRequest,
  ToolRequestSchema,
  ToolResponseSchema,
  ToolStage,
} from "../../../gen/towline/v1/tool_pb.js";
import type { Channel } from "../../session/channel.js";
import { hasTooManyValues } from "../../session/entries.js";
import { messageOf, TowlineError } from "../../session/errors.js";
import { MAX_DELAY_MS } from "../../session/terms.js";
import { ChunkWriter } from "../chunks.js";
import { sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import { type Approve, OUTCOMES, parseObject, type Tool, type ToolCall, type ToolResult } from "./tool.js";

/** How long a tool has to stop once it has been told to, before its outcome counts as unknown. */
const STOP_GRACE_MS = 5000;
/** How far past `max_held_bytes` a session may be before results lose their text. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;

/** A step of one call, for the editor's user to see. */
export type ToolEvent = { readonly type: "tool"; readonly call: ToolCall } & (
  | { readonly stage: "pending" | "running" }
  | { readonly stage: "output"; readonly text: string }
  | ({ readonly stage: "done" } & ToolResult)
);

/** A task as its tool calls see it. */
export interface LiveTask {
  readonly tools: readonly Tool[];
  readonly approve: Approve | undefined;
  readonly live: boolean;
  /** Each is called when the task stops being live. An `AbortSignal` would warn of a leak at the eleventh. */
  readonly onEnd: Set<() => void>;
  /** Resolves when the server is known to still hold the session (TOL-3). */
  confirm(): Promise<void>;
  /** Counts a call of this length until its last event has been read. Throws if the task holds too many. */
  admit(call: ToolCall, units: number): void;
  /** Resolves when the task's reader has room for more. */
  report(event: ToolEvent): Promise<void>;
}

const CANCELLED: ToolResult = { outcome: "cancelled", text: "the task has ended, or the call was cancelled" };

/** Settles as `work` does, or resolves to `fallback` once `signal` has been aborted for `graceMs`. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, fallback: T, graceMs = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const giveUp = (): void => {
      timer = setTimeout(resolve, graceMs, fallback);
    };
    if (signal.aborted) giveUp();
    else signal.addEventListener("abort", giveUp);
    void work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    });
  });
}

/** The editor's end of one call. It follows the state table in spec/tasks.md. */
class Call {
  readonly #stream: ChannelStream;
  readonly #task: LiveTask;
  readonly #call: ToolCall;
  readonly #stop = new AbortController();

  constructor(stream: ChannelStream, task: LiveTask, call: ToolCall) {
    this.#stream = stream;
    this.#task = task;
    this.#call = call;
  }

  async serve(timeoutMs: number, wellFormed: boolean): Promise<ToolResult> {
    const stop = (): void => this.#stop.abort();
    this.#task.onEnd.add(stop);
    this.#stream.signal.addEventListener("abort", stop);
    if (!this.#task.live || this.#stream.channel.closed) stop();
    const result = await this.#decide(timeoutMs, wellFormed).catch(
      (error: unknown): ToolResult => ({ outcome: "failure", text: messageOf(error) }),
    );
    this.#task.onEnd.delete(stop);
    void this.#task.report({ type: "tool", call: this.#call, stage: "done", ...result });
    return result;
  }

  async #decide(timeoutMs: number, wellFormed: boolean): Promise<ToolResult> {
    const { signal } = this.#stop;
    const { tools, approve } = this.#task;
    const { name } = this.#call;
    await this.#stage("pending", ToolStage.PENDING);
    const tool = tools.find((offered) => offered.name === name);
    if (!tool) return { outcome: "failure", text: `there is no tool named "${name.slice(0, 100)}"` };
    if (!wellFormed) return { outcome: "failure", text: "the arguments are not a JSON object" };
    if (tool.needsApproval !== false && !signal.aborted) {
      const approved = await unlessAborted(Promise.resolve(approve?.(this.#call, { signal })), signal, false);
      if (approved !== true && !signal.aborted)
        return { outcome: "denied", text: `${name} was not approved` };
    }
    await unlessAborted(this.#task.confirm(), signal, undefined);
    return !this.#task.live || this.#stream.channel.closed ? CANCELLED : this.#run(tool, timeoutMs);
  }

  async #run(tool: Tool, timeoutMs: number): Promise<ToolResult> {
    const { signal } = this.#stop;
    const { channel } = this.#stream;
    const writer = new ChunkWriter(channel, (value) =>
      sendMessage(channel, ToolResponseSchema, { body: { case: "output", value } }),
    );
    let running = true;
    const output = async (text: string): Promise<void> => {
      if (!running || signal.aborted) return;
      writer.write(text);
      await this.#task.report({ type: "tool", call: this.#call, stage: "output", text });
      await this.#stream.writable().catch(() => {});
    };
    let stopped = CANCELLED;
    const expire = (): void => {
      if (!signal.aborted)
        stopped = { outcome: "failure", text: `the tool was stopped at its deadline of ${timeoutMs} ms` };
      this.#stop.abort();
    };
    const timer = timeoutMs > 0 ? setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS)) : undefined;
    void this.#stage("running", ToolStage.RUNNING);
    const work = (async (): Promise<ToolResult> => {
      const text = await tool.run(this.#call.input, { signal, task: this.#task, output });
      return { outcome: "success", text };
    })();
    try {
      return await unlessAborted(
        work,
        signal,
        { outcome: "unknown", text: "the tool did not stop" },
        STOP_GRACE_MS,
      );
    } catch (error) {
      if (signal.aborted) return stopped;
      throw error;
    } finally {
      running = false;
      clearTimeout(timer);
      writer.end();
    }
  }

  #stage(stage: "pending" | "running", value: ToolStage): Promise<void> {
    sendMessage(this.#stream.channel, ToolResponseSchema, { body: { case: "stage", value } });
    return this.#task.report({ type: "tool", call: this.#call, stage });
  }
}

function sendResult(channel: Channel, { outcome, text }: ToolResult): void {
  const send = (said: string): void =>
    sendMessage(channel, ToolResponseSchema, {
      body: { case: "result", value: { outcome: OUTCOMES[outcome], text: said } },
    });
  try {
    if (channel.owner.footprint > channel.owner.terms.limits.maxHeldBytes + MAX_BACKLOG_BYTES)
      throw new Error("the agent is not taking the earlier ones");
    send(text);
  } catch (error) {
    // The tool has run, so the agent has to learn its outcome even if it cannot have its answer.
    send(`the tool's answer cannot be sent: ${messageOf(error)}`);
  }
}

export async function serveToolCall(
  stream: ChannelStream,
  taskOf: (request: ToolRequest) => LiveTask | undefined,
): Promise<void> {
  const request = await stream.onlyRequest(ToolRequestSchema);
  if (hasTooManyValues(request.argumentsJson))
    throw new TowlineError("resource_exhausted", "the call's arguments have too many entries");
  const task = taskOf(request);
  const input = parseObject(request.argumentsJson);
  const call = { id: stream.channel.id, name: request.name, input: input ?? {} };
  task?.admit(call, request.name.length + request.argumentsJson.length);
  const result = task
    ? await new Call(stream, task, call).serve(request.timeoutMs, input !== undefined)
    : CANCELLED;
  sendResult(stream.channel, result);
}

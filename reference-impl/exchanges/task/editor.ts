import { TaskRequestSchema, type TaskResponse, TaskResponseSchema } from "../../../gen/towline/v1/task_pb.js";
import { TowlineError } from "../../session/errors.js";
import { Fifo } from "../../session/fifo.js";
import { ChunkReader } from "../chunks.js";
import { readMessage, sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import type { LiveTask, ToolEvent } from "../tool/editor.js";
import type { Approve, Tool, ToolCall } from "../tool/tool.js";
import { Waiter } from "../waiter.js";
import type { Turn, Validation } from "./task.js";

/** How many tool events may wait for a slow reader before the tools are made to wait too. */
const MAX_WAITING_EVENTS = 1024;
/** How long the arguments of calls that are running or unread may be together, and what each counts for beside them. */
const MAX_CALL_UNITS = 2 ** 25;
const CALL_UNITS = 8192;

export type TaskEvent =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "plan"; readonly revision: number; readonly steps: readonly string[] }
  | ({ readonly type: "validation" } & Validation)
  | ToolEvent;

export interface ToolOptions {
  /** The tools that the agent may call. */
  readonly tools?: readonly Tool[] | undefined;
  /** Asked before each call of a tool that needs approval. Without it, such calls are denied. */
  readonly approve?: Approve | undefined;
}

export interface TaskOptions extends ToolOptions {
  /** The conversation so far, oldest first. */
  readonly turns?: readonly Turn[] | undefined;
  /** Cancels the task and its tool calls. The loop then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

/** The editor's end of one task: what the agent sends, merged with what its tool calls do here. */
export class Task implements LiveTask {
  readonly tools: readonly Tool[];
  readonly approve: Approve | undefined;
  readonly confirm: () => Promise<void>;
  readonly onEnd = new Set<() => void>();
  readonly #stream: ChannelStream;
  readonly #chunks = new ChunkReader();
  /** Each with the number of the agent's messages that had arrived before it. */
  readonly #toolEvents = new Fifo<{ readonly after: number; readonly event: ToolEvent }>();
  readonly #room = new Waiter();
  #calls: Map<ToolCall, number> | undefined;
  #callUnits = 0;
  #messagesRead = 0;
  #texts: readonly string[] = [];
  #textsRead = 0;

  constructor(stream: ChannelStream, prompt: string, options: TaskOptions, confirm: () => Promise<void>) {
    const { tools = [], turns = [], approve } = options;
    this.tools = tools;
    this.approve = approve;
    this.confirm = confirm;
    this.#stream = stream;
    const { channel } = stream;
    const { observer } = channel;
    const end = (): void => {
      for (const listener of this.onEnd) listener();
      this.onEnd.clear();
      this.#room.wake();
    };
    stream.signal.addEventListener("abort", end);
    channel.observer = () => {
      observer?.();
      if (channel.closed) end();
    };
    const repeated = tools.find(({ name }, index) => tools.findIndex((tool) => tool.name === name) < index);
    if (repeated) throw new TowlineError("invalid_argument", `two tools are named "${repeated.name}"`);
    const offers = tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchemaJson: JSON.stringify(inputSchema),
    }));
    sendMessage(channel, TaskRequestSchema, { prompt, turns: [...turns], tools: offers });
    stream.finish();
  }

  get live(): boolean {
    return !this.#stream.channel.closed;
  }

  admit(call: ToolCall, units: number): void {
    if (this.#callUnits + units > MAX_CALL_UNITS)
      throw new TowlineError("resource_exhausted", "too many of the task's tool calls are under way");
    this.#calls ??= new Map();
    this.#calls.set(call, units + CALL_UNITS);
    this.#callUnits += units + CALL_UNITS;
  }

  async report(event: ToolEvent): Promise<void> {
    this.#toolEvents.push({ after: this.#messagesRead + this.#stream.channel.inflow.count, event });
    this.#stream.waiter.wake();
    while (this.#toolEvents.length > MAX_WAITING_EVENTS && this.live) await this.#room.wait();
  }

  /** The next event, if there is one now. */
  poll(): TaskEvent | undefined {
    if (this.#stream.cancelled) throw this.#stream.cancelled.reason;
    for (;;) {
      if (this.#textsRead < this.#texts.length)
        return { type: "text", text: this.#texts[this.#textsRead++] as string };
      if ((this.#toolEvents.at(0)?.after ?? Infinity) <= this.#messagesRead) {
        return this.#takeToolEvent();
      }
      const response = readMessage(this.#stream.channel, TaskResponseSchema);
      if (!response) return undefined;
      this.#messagesRead++;
      const event = this.#unpack(response);
      if (event) return event;
    }
  }

  /** The next event, or nothing once the task is done. Rejects if it fails. */
  async next(): Promise<TaskEvent | undefined> {
    for (;;) {
      const event = this.poll();
      if (event || this.#stream.exhausted()) return event;
      await this.#stream.waiter.wait();
    }
  }

  abandon(): void {
    this.#stream.abandon();
  }

  #takeToolEvent(): ToolEvent | undefined {
    this.#room.wake();
    const event = this.#toolEvents.shift()?.event;
    if (event?.stage === "done") {
      this.#callUnits -= this.#calls?.get(event.call) ?? 0;
      this.#calls?.delete(event.call);
    }
    return event;
  }

  #unpack({ body }: TaskResponse): TaskEvent | undefined {
    if (body.case === "plan") return { type: "plan", revision: body.value.revision, steps: body.value.steps };
    if (body.case === "validation") {
      const { passed, check, output } = body.value;
      return { type: "validation", passed, check, output };
    }
    if (body.case === "text") {
      this.#texts = this.#chunks.read(body.value);
      this.#textsRead = 0;
    }
    return undefined;
  }
}

const DONE = { done: true, value: undefined } as const;

/**
 * The events of a task that starts when they are first asked for. Written by hand, because an async generator costs
 * several promises for each token.
 */
export function taskEvents(start: () => Promise<Task>): AsyncIterableIterator<TaskEvent> {
  let starting: Promise<Task> | undefined;
  let task: Task | undefined;
  let left = false;
  const leave = (): typeof DONE => {
    left = true;
    task?.abandon();
    return DONE;
  };
  const fail = (error: unknown): never => {
    leave();
    throw error;
  };
  const wait = async (): Promise<IteratorResult<TaskEvent>> => {
    starting ??= start();
    task ??= await starting;
    const value = left ? undefined : await task.next();
    return value ? { done: false, value } : leave();
  };
  return {
    async next() {
      if (left) return DONE;
      try {
        const value = task?.poll();
        return value ? { done: false, value } : await wait();
      } catch (error) {
        return fail(error);
      }
    },
    return: async () => leave(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

import type { MessageInitShape } from "@bufbuild/protobuf";
import { TaskRequestSchema, TaskResponseSchema, type ToolOffer } from "../../../gen/towline/v1/task_pb.js";
import { hasTooManyValues } from "../../session/entries.js";
import { TowlineError } from "../../session/errors.js";
import type { Session } from "../../session/session.js";
import { KINDS } from "../kinds.js";
import { sendMessage } from "../messages.js";
import { ChannelStream } from "../stream.js";
import { TokenSender, type Tokens } from "../tokens.js";
import { type CallOptions, callTool } from "../tool/agent.js";
import { type JsonObject, parseObject, type ToolDescription, type ToolResult } from "../tool/tool.js";
import type { Turn, Validation } from "./task.js";

/** A task as the agent sees it. It is done when the handler returns. `say`, `plan` and `validated` reject once it is cancelled. */
export interface TaskRequest {
  readonly prompt: string;
  /** The conversation before this prompt, oldest first. */
  readonly turns: readonly Turn[];
  readonly tools: {
    readonly offered: readonly ToolDescription[];
    /** Has the editor run a tool. Calls may overlap, and those still open when the task ends are cancelled. */
    call(name: string, input: JsonObject, options?: CallOptions): Promise<ToolResult>;
  };
  /** Aborted when the editor cancels or goes away. */
  readonly signal: AbortSignal;
  /** Adds to the answer. */
  say(tokens: Tokens): Promise<void>;
  /** Shows the plan, in place of any earlier one. */
  plan(steps: readonly string[]): Promise<void>;
  validated(validation: Validation): Promise<void>;
}

function describe({ name, description, inputSchemaJson }: ToolOffer): ToolDescription {
  const inputSchema = parseObject(inputSchemaJson);
  if (!inputSchema)
    throw new TowlineError("invalid_argument", `the schema of the tool "${name}" is not a JSON object`);
  return { name, description, inputSchema };
}

/** Lets a handler leave a promise unawaited without a cancel becoming an unhandled rejection. */
function optional(promise: Promise<void>): Promise<void> {
  promise.catch(() => {});
  return promise;
}

export async function serveTask(
  stream: ChannelStream,
  session: Session,
  handle: (request: TaskRequest) => void | Promise<void>,
): Promise<void> {
  const { channel, signal } = stream;
  const { prompt, turns, tools } = await stream.onlyRequest(TaskRequestSchema);
  if (hasTooManyValues(tools.map((tool) => tool.inputSchemaJson).join("")))
    throw new TowlineError("resource_exhausted", "the tools' schemas have too many entries");
  const writer = new TokenSender(channel, stream.waiter, (value) =>
    sendMessage(channel, TaskResponseSchema, {
      $typeName: "towline.v1.TaskResponse",
      body: { case: "text", value },
    }),
  );
  const send = (body: MessageInitShape<typeof TaskResponseSchema>["body"]): Promise<void> => {
    writer.flush();
    sendMessage(channel, TaskResponseSchema, { body });
    return optional(stream.writable());
  };
  const say = (tokens: Tokens): Promise<void> => optional(writer.pump(tokens).then(() => stream.writable()));
  const calls = new Set<ChannelStream>();
  let over = false;
  const cancelCalls = (): void => {
    over = true;
    for (const open of calls) open.abandon();
  };
  const call = async (name: string, input: JsonObject, options: CallOptions = {}): Promise<ToolResult> => {
    if (over || channel.closed || options.signal?.aborted)
      return { outcome: "cancelled", text: "the call was cancelled" };
    writer.flush();
    const open = new ChannelStream(session.open(KINDS.tool), options.signal);
    calls.add(open);
    return callTool(open, { task: channel.id, name, input }, options).finally(() => calls.delete(open));
  };
  let revision = 0;
  signal.addEventListener("abort", cancelCalls);
  try {
    if (channel.closed) return;
    await handle({
      prompt,
      turns: turns.map((turn) => ({ prompt: turn.prompt, answer: turn.answer })),
      tools: { offered: tools.map(describe), call },
      signal,
      say,
      plan: (steps) => send({ case: "plan", value: { revision: ++revision, steps: [...steps] } }),
      validated: ({ passed, check, output }) =>
        send({ case: "validation", value: { passed, check, output } }),
    });
  } finally {
    writer.end();
    cancelCalls();
  }
}

import { ToolRequestSchema, ToolResponseSchema, ToolStage } from "../../../gen/towline/v1/tool_pb.js";
import { messageOf } from "../../session/errors.js";
import { sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import { type JsonObject, OUTCOMES, type ToolResult } from "./tool.js";

export interface CallOptions {
  /** How long the tool may run once it has started. By default there is no deadline. */
  readonly timeoutMs?: number;
  /** Cancels this call alone. */
  readonly signal?: AbortSignal;
  readonly onStage?: (stage: "pending" | "running") => void;
  /** Called with what the tool prints while it runs. */
  readonly onOutput?: (text: string) => void;
}

export interface CallRequest {
  readonly task: number;
  readonly name: string;
  readonly input: JsonObject;
}

const OUTCOME_NAMES = new Map<number, ToolResult["outcome"]>(
  Object.entries(OUTCOMES).map(([name, outcome]) => [outcome, name as ToolResult["outcome"]]),
);

/** The agent's end of a tool call. Whatever the editor or the network does, the result says so (TOL-8). */
export async function callTool(
  stream: ChannelStream,
  { task, name, input }: CallRequest,
  { timeoutMs = 0, onStage, onOutput }: CallOptions,
): Promise<ToolResult> {
  let result: ToolResult | undefined;
  try {
    sendMessage(stream.channel, ToolRequestSchema, {
      task,
      name,
      argumentsJson: JSON.stringify(input),
      timeoutMs,
    });
    stream.finish();
    for (
      let next = await stream.receive(ToolResponseSchema);
      next;
      next = await stream.receive(ToolResponseSchema)
    ) {
      const { body } = next;
      if (body.case === "output") onOutput?.(body.value.text);
      if (body.case === "stage" && body.value === ToolStage.PENDING) onStage?.("pending");
      if (body.case === "stage" && body.value === ToolStage.RUNNING) onStage?.("running");
      if (body.case === "result") {
        result ??= { outcome: OUTCOME_NAMES.get(body.value.outcome) ?? "unknown", text: body.value.text };
      }
    }
    return result ?? { outcome: "unknown", text: "the editor ended the call without a result" };
  } catch (error) {
    if (result) return result;
    if (stream.cancelled) return { outcome: "cancelled", text: "the call was cancelled" };
    if (!stream.channel.error) throw error;
    return { outcome: "unknown", text: `the call ended without a result: ${messageOf(error)}` };
  } finally {
    stream.abandon();
  }
}

import { Outcome } from "../../../gen/towline/v1/tool_pb.js";

export const OUTCOMES = {
  success: Outcome.SUCCESS,
  failure: Outcome.FAILURE,
  denied: Outcome.DENIED,
  cancelled: Outcome.CANCELLED,
  unknown: Outcome.UNKNOWN,
} as const;

export type JsonObject = Readonly<Record<string, unknown>>;

export interface ToolResult {
  readonly outcome: keyof typeof OUTCOMES;
  /** The tool's answer, or the reason why there is none. */
  readonly text: string;
}

/** What an agent is told of a tool. */
export interface ToolDescription {
  readonly name: string;
  /** What it does, written for a model. */
  readonly description: string;
  /** A JSON Schema for its arguments. */
  readonly inputSchema: JsonObject;
}

export interface ToolContext {
  /** Aborted when the call or its task is cancelled, or at the deadline. */
  readonly signal: AbortSignal;
  /** The same object for all calls of one task, as a key for what the tools remember of it. */
  readonly task: object;
  /** Reports what the tool prints while it runs. Await it, so that a slow reader slows you down. It never rejects. */
  output(text: string): Promise<void>;
}

/** Something that the editor does for the agent. */
export interface Tool extends ToolDescription {
  /** Set this to false only for a tool that changes nothing and may be used freely. */
  readonly needsApproval?: boolean;
  /** Returns the answer for the agent. If it throws, the call fails, and the agent is told the error's message. */
  run(input: JsonObject, context: ToolContext): string | Promise<string>;
}

/** One call of a tool. */
export interface ToolCall {
  /** Tells the calls of a task apart. */
  readonly id: number;
  readonly name: string;
  readonly input: JsonObject;
}

/** Decides whether a call may run. `signal` is aborted when the question no longer matters. */
export type Approve = (
  call: ToolCall,
  context: { readonly signal: AbortSignal },
) => boolean | Promise<boolean>;

/** The JSON object in `text`, or nothing if it holds anything else. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null && !Array.isArray(value)
      ? (value as JsonObject)
      : undefined;
  } catch {
    return undefined;
  }
}

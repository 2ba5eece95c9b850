import type { ChatCompletionMessageParam, ChatCompletionTool } from "openai/resources/chat/completions";
import type { ToolDescription } from "../exchanges/tool/tool.js";
import type { ModelMessage } from "./model.js";

export function wireMessage(message: ModelMessage): ChatCompletionMessageParam {
  // Strict JSON parsers refuse half a surrogate pair, which cutting text by code units can leave.
  const content = message.text.toWellFormed();
  if (message.role === "tool") return { role: "tool", content, tool_call_id: message.callId };
  if (message.role !== "assistant") return { role: message.role, content };
  const { reasoning, calls } = message;
  const thought = reasoning === undefined ? {} : { reasoning_content: reasoning.toWellFormed() };
  if (!calls?.length) return { role: "assistant", content, ...thought };
  return {
    role: "assistant",
    content: content || null,
    ...thought,
    tool_calls: calls.map(({ id, name, argumentsJson, extra }) => ({
      id,
      type: "function",
      function: { name, arguments: argumentsJson },
      extra_content: extra,
    })),
  };
}

export function wireTool({ name, description, inputSchema }: ToolDescription): ChatCompletionTool {
  return { type: "function", function: { name, description, parameters: inputSchema } };
}

import type {
  ChatCompletionChunk,
  ChatCompletionMessageParam,
  ChatCompletionTool,
} from "openai/resources/chat/completions";
import type { ToolDescription } from "../exchanges/tool/tool.js";
import { TowlineError } from "../session/errors.js";
import type { ModelCall, ModelMessage } from "./model.js";

export function wireMessage(message: ModelMessage): ChatCompletionMessageParam {
  // Strict JSON parsers refuse half a surrogate pair, which cutting text by code units can leave.
  const content = message.text.toWellFormed();
  if (message.role === "tool") return { role: "tool", content, tool_call_id: message.callId };
  if (message.role !== "assistant" || !message.calls?.length) return { role: message.role, content };
  return {
    role: "assistant",
    content: content || null,
    tool_calls: message.calls.map(({ id, name, argumentsJson }) => ({
      id,
      type: "function",
      function: { name, arguments: argumentsJson },
    })),
  };
}

export function wireTool({ name, description, inputSchema }: ToolDescription): ChatCompletionTool {
  return { type: "function", function: { name, description, parameters: inputSchema } };
}

type Draft = { -readonly [Field in keyof ModelCall]: ModelCall[Field] };

/** Puts tool calls together from their pieces. Some servers give every call the same index, or no index, or no id. */
class CallDrafts {
  readonly all: Draft[] = [];
  readonly #byIndex = new Map<number | undefined, Draft>();

  add({ index, id, function: piece }: ChatCompletionChunk.Choice.Delta.ToolCall): void {
    let draft = this.#byIndex.get(index);
    if (!draft || (piece?.name && draft.name && id && id !== draft.id)) {
      draft = { id: id || `call_${crypto.randomUUID().slice(0, 23)}`, name: "", argumentsJson: "" };
      this.#byIndex.set(index, draft);
      this.all.push(draft);
    }
    draft.name ||= piece?.name ?? "";
    const text: unknown = piece?.arguments ?? "";
    draft.argumentsJson += typeof text === "string" ? text : JSON.stringify(text);
  }
}

function checkEnd(reason: string | undefined): void {
  if (!reason) throw new TowlineError("unavailable", "its reply broke off before the end");
  if (reason === "length")
    throw new TowlineError(
      "resource_exhausted",
      "its reply was cut off at its length limit, or its context is full",
    );
  if (/filter|error|abort|length|max_tokens/.test(reason))
    throw new TowlineError("unavailable", `its reply was stopped early (${reason})`);
}

/** Reads a streamed reply. Calls are held until its end, so that none from a reply that was cut short is run. */
export async function* readReply(
  chunks: AsyncIterable<ChatCompletionChunk>,
): AsyncGenerator<string | ModelCall> {
  const drafts = new CallDrafts();
  let reason: string | undefined;
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0];
    const text = choice?.delta?.content || choice?.delta?.refusal;
    if (typeof text === "string") yield text;
    for (const piece of choice?.delta?.tool_calls ?? []) drafts.add(piece);
    reason = choice?.finish_reason || reason;
  }
  checkEnd(reason);
  yield* drafts.all;
}

import type { ChatCompletionChunk } from "openai/resources/chat/completions";
import { parseObject } from "../exchanges/tool/tool.js";
import { TowlineError } from "../session/errors.js";
import type { ModelCall, ModelPart } from "./model.js";

// What compatible servers add to OpenAI's own shapes.
type Piece = ChatCompletionChunk.Choice.Delta.ToolCall & { readonly extra_content?: unknown };
interface Delta {
  readonly content?: string | readonly { readonly text?: unknown }[] | null;
  readonly reasoning_content?: unknown;
  readonly refusal?: string | null;
  readonly tool_calls?: readonly Piece[];
}
interface Chunk {
  readonly choices?: readonly {
    readonly delta?: Delta;
    readonly finish_reason?: string | null;
    readonly error?: unknown;
  }[];
  readonly message?: unknown;
}

type Draft = { -readonly [Field in keyof ModelCall]: ModelCall[Field] };

/** Every other reason, known or not, means that the reply may be unfinished. */
const FINISHED = /^(stop(_sequence)?|eos(_token)?|end(_turn)?|complete)$/i;
const CALLED = /^(tool_calls?|tool_use|function_call)$/i;

/** Whether `piece` starts another call at the index of `draft`. Some servers repeat the name in every piece. */
function startsAnother(draft: Draft, { id, function: piece }: Piece): boolean {
  if (!piece?.name || !draft.name) return false;
  if (id) return id !== draft.id;
  return piece.name !== draft.name || (!!piece.arguments && parseObject(draft.argumentsJson) !== undefined);
}

/** Puts tool calls together from their pieces. Some servers give every call the same index, or no index, or no id. */
class CallDrafts {
  readonly all: Draft[] = [];
  readonly #byIndex = new Map<number | undefined, Draft>();

  add(piece: Piece): void {
    let draft = this.#byIndex.get(piece.index);
    if (!draft || startsAnother(draft, piece)) {
      draft = { id: piece.id || `call_${crypto.randomUUID().slice(0, 23)}`, name: "", argumentsJson: "" };
      this.#byIndex.set(piece.index, draft);
      this.all.push(draft);
    }
    draft.name ||= piece.function?.name ?? "";
    if (piece.extra_content) draft.extra = piece.extra_content;
    const text: unknown = piece.function?.arguments ?? "";
    draft.argumentsJson += typeof text === "string" ? text : JSON.stringify(text);
  }
}

function textOf(content: Delta["content"]): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.map(({ text }) => (typeof text === "string" ? text : "")).join("");
}

function checkEnd(reason: string | undefined, hasCalls: boolean): void {
  if (!reason) throw new TowlineError("unavailable", "its reply broke off before the end");
  if (reason === "length")
    throw new TowlineError(
      "resource_exhausted",
      "its reply was cut off at its length limit, or its context is full",
    );
  if (!FINISHED.test(reason) && !(hasCalls && CALLED.test(reason)))
    throw new TowlineError("unavailable", `its reply was stopped early (${reason})`);
}

/** The words in a provider's error. A router keeps those of the provider behind it in `metadata.raw`. */
export function causeIn(error: unknown): string {
  const { message, metadata } = (error ?? {}) as { message?: unknown; metadata?: { raw?: unknown } };
  const words = [error, message, metadata?.raw].filter((part) => typeof part === "string");
  return words.join(": ") || JSON.stringify(error);
}

/** Reads a streamed reply. Calls are held until its end, so that none from a reply that was cut short is run. */
export async function* readReply(chunks: AsyncIterable<Chunk>): AsyncGenerator<ModelPart> {
  const drafts = new CallDrafts();
  let reason: string | undefined;
  let reasoning: string | undefined;
  let refusal = "";
  for await (const chunk of chunks) {
    const { delta, finish_reason, error } = chunk.choices?.[0] ?? {};
    const failure = chunk.choices ? error : chunk.message;
    if (failure) throw new TowlineError("unavailable", causeIn(failure));
    const text = textOf(delta?.content);
    if (text) yield text;
    if (typeof delta?.reasoning_content === "string") reasoning = (reasoning ?? "") + delta.reasoning_content;
    refusal += delta?.refusal ?? "";
    for (const piece of delta?.tool_calls ?? []) drafts.add(piece);
    reason = finish_reason || reason;
  }
  if (refusal) throw new TowlineError("unavailable", `it refused: ${refusal}`);
  checkEnd(reason, drafts.all.length > 0);
  if (reasoning !== undefined) yield { reasoning };
  yield* drafts.all;
}

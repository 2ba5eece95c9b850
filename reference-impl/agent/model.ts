import type { ToolDescription } from "../exchanges/tool/tool.js";

/** A call as the model wrote it. Its name and arguments may be anything. */
export interface ModelCall {
  readonly id: string;
  readonly name: string;
  readonly argumentsJson: string;
  /** What the provider attached to the call, such as a signature, and needs back with it. */
  readonly extra?: unknown;
}

/** A reply's reasoning. The user is not shown it, but some providers need it back with the reply. */
export interface ModelReasoning {
  readonly reasoning: string;
}

export type ModelPart = string | ModelReasoning | ModelCall;

export type ModelMessage =
  | { readonly role: "system" | "user"; readonly text: string }
  | {
      readonly role: "assistant";
      readonly text: string;
      readonly calls?: readonly ModelCall[];
      readonly reasoning?: string | undefined;
    }
  | { readonly role: "tool"; readonly text: string; readonly callId: string };

export interface ModelRequest {
  readonly messages: readonly ModelMessage[];
  readonly tools?: readonly ToolDescription[];
  /** Whether an answer is worth waiting for while the provider is busy. A completion's is not. */
  readonly patient?: boolean;
  readonly signal: AbortSignal;
}

/** A language model, as the manager agent needs it. */
export interface Model {
  /**
   * Streams the reply's text, and then any reasoning and calls. It ends normally only if the reply is whole, and what it throws
   * as a `TowlineError` is shown to the user. Leaving the loop early aborts the request.
   */
  chat(request: ModelRequest): AsyncIterable<ModelPart>;
}

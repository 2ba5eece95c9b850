import { setTimeout } from "node:timers/promises";
import type { APIError, OpenAI } from "openai";
import { retryAfter } from "../carriers/http/refusal.js";
import { createTransport, type NetworkOptions } from "../client/network/transport.js";
import { parseObject } from "../exchanges/tool/tool.js";
import { requireOptional } from "../runtime/optional.js";
import { type ErrorCode, messageOf, TowlineError } from "../session/errors.js";
import type { Model, ModelPart, ModelRequest } from "./model.js";
import { MAX_SILENCE_MS, modelFetch } from "./model-fetch.js";
import { causeIn, readReply } from "./openai-reply.js";
import { wireMessage, wireTool } from "./openai-wire.js";

const RETRIES = 2;
/** A provider that asks for a longer wait is reported instead. */
const MAX_RETRY_WAIT_MS = 30_000;
/** A shorter key is a placeholder for a local server, such as `x`, and hiding it would garble words. */
const MIN_SECRET_LENGTH = 6;

const HINTS: Record<number, string> = {
  401: "Check the server's OPENAI_API_KEY",
  404: "Check the model's name, and that the URL is the base one, which usually ends in /v1",
};

export interface OpenAiModelOptions extends Omit<NetworkOptions, "fetch"> {
  /** The base URL, which usually ends in `/v1`. */
  readonly url: string | URL;
  readonly model: string;
  /** Sent as a bearer token to `url`, and nowhere else. Local servers need none. */
  readonly apiKey?: string | undefined;
}

function parseBase(text: string | URL): URL {
  const url = URL.parse(String(text));
  if (!url || !/^https?:$/.test(url.protocol))
    throw new TowlineError("invalid_argument", "the model's URL has to start with http:// or https://");
  if (url.username || url.password)
    throw new TowlineError(
      "invalid_argument",
      "the model's URL may not hold credentials: give an API key instead",
    );
  return url;
}

/** A connection that broke, as a pooled one does when its server has just closed it, is always worth another try. */
function retryWait(error: unknown, attempt: number, patient: boolean): number | undefined {
  const { status = 0, headers, cause, code } = error as Partial<APIError>;
  if (attempt >= RETRIES) return undefined;
  if (cause instanceof TowlineError && cause.code === "connection_lost") return 0;
  if (!patient || code === "insufficient_quota" || !(status === 408 || status === 429 || status >= 500))
    return undefined;
  const wait = retryAfter(headers?.get("retry-after")) ?? 500 * 2 ** attempt * (1 + Math.random());
  return wait <= MAX_RETRY_WAIT_MS ? wait : undefined;
}

function explain(error: unknown): { code: ErrorCode; reason: string; hint?: string | undefined } {
  const { status, headers, cause, error: body } = error as Partial<APIError>;
  const known = [error, cause].find((candidate) => candidate instanceof TowlineError);
  if (known)
    return { code: known.code === "resource_exhausted" ? known.code : "unavailable", reason: known.message };
  if (error instanceof SyntaxError)
    return { code: "unavailable", reason: "its reply holds an event that is not JSON" };
  const location = headers?.get("location");
  const hint = location ? `It redirects to ${location}, where the key is not sent` : HINTS[status ?? 0];
  const reason = body ? `${status ?? ""} ${causeIn(body)}`.trim() : messageOf(error);
  return { code: status === 429 ? "resource_exhausted" : "unavailable", reason, hint };
}

class OpenAiModel implements Model {
  readonly #url: URL;
  readonly #name: string;
  readonly #key: string;
  readonly #fetch: typeof fetch;
  #client: Promise<OpenAI> | undefined;

  constructor({ url, model, apiKey = "", ...network }: OpenAiModelOptions) {
    this.#url = parseBase(url);
    this.#name = model;
    this.#key = apiKey.trim();
    if (/[^ -~]/.test(this.#key))
      throw new TowlineError("invalid_argument", "the API key holds a character that no HTTP header can");
    this.#fetch = modelFetch(createTransport(this.#url, network));
  }

  async *chat(request: ModelRequest): AsyncGenerator<ModelPart> {
    try {
      const { data, response } = await this.#send(request);
      const type = response.headers.get("content-type") ?? "";
      if (/^(text\/html|application\/json)/i.test(type)) {
        const { error } = (/json/i.test(type) && parseObject(await response.text())) || {};
        data.controller.abort();
        const reason = error ? causeIn(error) : `it answered with ${type}, and not with a stream of events`;
        throw new TowlineError("unavailable", reason);
      }
      yield* readReply(data);
    } catch (error) {
      request.signal.throwIfAborted();
      throw this.#failure(error);
    }
  }

  /** Retries only before a reply has begun, so that no text is ever repeated. The SDK's own waits ignore a cancel. */
  async #send({ messages, tools = [], patient = false, signal }: ModelRequest) {
    this.#client ??= this.#load();
    const client = await this.#client;
    const body = {
      model: this.#name,
      stream: true as const,
      messages: messages.map(wireMessage),
      ...(tools.length > 0 && { tools: tools.map(wireTool) }),
    };
    for (let attempt = 0; ; attempt++) {
      try {
        // The SDK never takes its listener off the signal, so each request gets a signal of its own.
        return await client.chat.completions
          .create(body, { signal: AbortSignal.any([signal]) })
          .withResponse();
      } catch (error) {
        const wait = retryWait(error, attempt, patient);
        if (wait === undefined) throw error;
        await setTimeout(wait, undefined, { signal });
      }
    }
  }

  async #load(): Promise<OpenAI> {
    const sdk = await import("openai");
    class Client extends sdk.OpenAI {
      /** The SDK drops a JSON body that has no `error` field, which is how several servers give the cause. */
      protected override makeStatusError(
        status: number,
        body: object,
        text: string | undefined,
        headers: Headers,
      ) {
        const { error = body } = (body ?? {}) as { error?: unknown };
        return super.makeStatusError(status, { error }, text, headers);
      }
    }
    // Each null keeps the SDK from taking that setting out of the environment.
    return new Client({
      baseURL: this.#url.origin + this.#url.pathname,
      defaultQuery: Object.fromEntries(this.#url.searchParams),
      // The SDK insists on a key. With none, the header is taken out again.
      apiKey: this.#key || "none",
      defaultHeaders: this.#key ? {} : { authorization: null },
      adminAPIKey: null,
      organization: null,
      project: null,
      fetch: this.#fetch,
      timeout: MAX_SILENCE_MS,
      maxRetries: 0,
      logLevel: "off",
    });
  }

  /** The error has no `cause`, since a provider may echo the key and whoever logs the error would print it. */
  #failure(error: unknown): TowlineError {
    const { code, reason, hint } = explain(error);
    const clean = (text: string): string =>
      (this.#key.length >= MIN_SECRET_LENGTH ? text.replaceAll(this.#key, "[key]") : text)
        .replace(/\s+/g, " ")
        .slice(0, 500)
        .replace(/[. ]+$/, "");
    const advice = hint ? `. ${clean(hint)}` : "";
    return new TowlineError(
      code,
      `the model ${this.#name} at ${this.#url.host} failed: ${clean(reason)}${advice}`,
    );
  }
}

/** A model behind any OpenAI-compatible Chat Completions endpoint. The SDK is loaded at the first request. */
export function openAiModel(options: OpenAiModelOptions): Model {
  requireOptional("openai", "an agent with a model");
  return new OpenAiModel(options);
}

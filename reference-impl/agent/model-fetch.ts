import type { HttpListener, HttpRequest, HttpTransport } from "../carriers/http/transport.js";
import { TowlineError } from "../session/errors.js";

/** A large model on a small machine can think for minutes before its first token. */
export const MAX_SILENCE_MS = 600_000;
const MAX_REPLY_BYTES = 64 * 2 ** 20;
const KEPT_HEADERS = ["content-type", "location", "retry-after"];

function post(transport: HttpTransport, request: HttpRequest, signal: AbortSignal): Promise<Response> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let writer: ReadableStreamDefaultController<Uint8Array>;
    let received = 0;
    const stop = (): void => {
      clearTimeout(silence);
      signal.removeEventListener("abort", abort);
      call.abort();
    };
    const fail = (error: unknown): void => {
      stop();
      writer.error(error);
      reject(error);
    };
    const abort = (): void => fail(signal.reason);
    const giveUp = (): void => fail(new TowlineError("no_answer", "it was silent for ten minutes"));
    const silence = setTimeout(giveUp, MAX_SILENCE_MS);
    const body = new ReadableStream<Uint8Array>({
      start(controller) {
        writer = controller;
      },
      cancel: stop,
    });
    const listener: HttpListener = {
      head(status, header) {
        const headers = KEPT_HEADERS.map((name): [string, string] => [name, header(name) ?? ""]);
        try {
          resolve(new Response(body, { status, headers }));
        } catch {
          fail(new TowlineError("http_error", `it answered with the status ${status}`));
        }
      },
      data(bytes) {
        silence.refresh();
        received += bytes.length;
        if (received <= MAX_REPLY_BYTES) writer.enqueue(bytes);
        else fail(new TowlineError("resource_exhausted", "its reply passed 64 MiB"));
      },
      end() {
        stop();
        writer.close();
      },
      fail,
    };
    const call = transport.post(request, listener);
    signal.addEventListener("abort", abort);
  });
}

/**
 * As much of `fetch` as the SDK needs, on Towline's own transport. So the model is reached by the same proxy and trust
 * rules as a server is, and no redirect takes the key to another origin.
 */
export function modelFetch(transport: HttpTransport): typeof fetch {
  return (url, { headers, body, signal } = {}) => {
    const request = {
      url: new URL(String(url)),
      headers: Object.fromEntries(new Headers(headers)),
      body: new TextEncoder().encode(String(body)),
    };
    return post(transport, request, signal ?? new AbortController().signal);
  };
}

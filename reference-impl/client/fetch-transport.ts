import type { HttpListener, HttpRequest, HttpTransport } from "../carriers/http/transport.js";
import { messageOf, TowlineError } from "../session/errors.js";

async function run(
  send: typeof fetch,
  request: HttpRequest,
  listener: HttpListener,
  signal: AbortSignal,
): Promise<void> {
  const { url, headers } = request;
  const body = request.body as Uint8Array<ArrayBuffer>;
  // A redirect could carry the session's secret to another origin.
  const response = await send(url, { method: "POST", headers, body, signal, redirect: "manual" });
  signal.throwIfAborted();
  listener.head(response.status, (name) => response.headers.get(name) ?? undefined);
  const reader = response.body?.getReader();
  for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
    signal.throwIfAborted();
    listener.data(next.value);
  }
  signal.throwIfAborted();
  listener.end(() => undefined);
}

/** `sse` and `poll` on `fetch`, for browsers and for hosts that bring their own network stack. */
export function fetchTransport(send: typeof fetch): HttpTransport {
  return {
    post(request, listener) {
      const call = new AbortController();
      run(send, request, listener, call.signal).catch((cause: unknown) => {
        if (call.signal.aborted) return;
        const reason = messageOf((cause instanceof Error && cause.cause) || cause);
        listener.fail(new TowlineError("connection_lost", `the request failed: ${reason}`, { cause }));
      });
      return call;
    },
    dropIdle() {},
    close() {},
  };
}

import type {
  Header,
  HttpCall,
  HttpListener,
  HttpRequest,
  HttpTransport,
} from "../carriers/http/transport.js";

/** What became of one HTTP call. */
export interface Observed {
  readonly method: string;
  readonly startedAt: number;
  status?: number;
  header?: Header;
  /** When the reply ended in good order. */
  endedAt?: number;
  /** When the connection broke under it. */
  brokeAt?: number;
  /** When the client gave up on it. */
  abortedAt?: number;
}

/** A transport that notes every call in `calls`. */
export function observe(transport: HttpTransport, calls: Observed[]): HttpTransport {
  const watch = <C extends HttpCall>(start: (request: HttpRequest, listener: HttpListener) => C) => {
    return (request: HttpRequest, listener: HttpListener): C => {
      const seen: Observed = {
        method: request.url.pathname.split("/").at(-1) ?? "",
        startedAt: performance.now(),
      };
      calls.push(seen);
      const call = start(request, {
        head(status, header) {
          Object.assign(seen, { status, header });
          listener.head(status, header);
        },
        data: (bytes) => listener.data(bytes),
        end(trailer) {
          seen.endedAt = performance.now();
          listener.end(trailer);
        },
        fail(error) {
          if (error.code === "connection_lost") seen.brokeAt = performance.now();
          listener.fail(error);
        },
        drain: () => listener.drain?.(),
      });
      const abort = call.abort.bind(call);
      return Object.assign(call, {
        abort() {
          if (!seen.endedAt && !seen.brokeAt) seen.abortedAt ??= performance.now();
          abort();
        },
      });
    };
  };
  return {
    ...transport,
    post: watch(transport.post),
    ...(transport.stream && { stream: watch(transport.stream) }),
  };
}

import type { TowlineError } from "../../session/errors.js";

export type Header = (lowerCaseName: string) => string | undefined;

export interface HttpRequest {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Uint8Array;
}

/** Hears of one call. After `end` or `fail`, or once the call is aborted, it hears nothing more. */
export interface HttpListener {
  head(status: number, header: Header): void;
  /** The next bytes of the body, with any content coding undone. */
  data(bytes: Uint8Array): void;
  end(trailer: Header): void;
  fail(error: TowlineError): void;
  /** A stream's `write` may be called again. */
  drain?(): void;
}

export interface HttpCall {
  abort(): void;
}

export interface HttpStream extends HttpCall {
  /** Returns false when the caller should wait for `drain`. */
  write(bytes: Uint8Array): boolean;
}

/** How the client's carriers reach the network. A listener is never called before its call has returned. */
export interface HttpTransport {
  post(request: HttpRequest, listener: HttpListener): HttpCall;
  /** A POST over HTTP/2 whose request body stays open. Absent where the runtime has none. */
  stream?(request: HttpRequest, listener: HttpListener): HttpStream;
  /** Says that `count` such calls will soon be under way together, so that their connections can be dialled now. */
  expect?(call: "post" | "stream", count: number): void;
  /** Whether calls are waiting for work on this machine, and not for the network. */
  held?(): boolean;
  /** Drops the connections that are not in use. */
  dropIdle(): void;
  close(): void;
}

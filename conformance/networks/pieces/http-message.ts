import type { IncomingHttpHeaders } from "node:http";

/** End-to-end fields only, with lower-case names. */
export type Fields = Record<string, string | string[] | undefined>;

/** Can be read once. A body that throws was cut short, and the relay passes that on as a reset. */
export type Body = AsyncIterable<Buffer> | Iterable<Buffer>;

export interface RelayRequest {
  readonly method: string;
  readonly path: string;
  readonly httpVersion: "1.1" | "2";
  readonly headers: Fields;
  readonly body: Body;
  /** Aborts when the client has gone or has been answered. */
  readonly signal: AbortSignal;
}

export interface RelayReply {
  readonly status: number;
  readonly headers: Fields;
  readonly body: Body;
  /** To be called once the body has ended. */
  readonly trailers?: () => Fields;
}

export type Forward = (request: RelayRequest) => Promise<RelayReply>;

/** What a middlebox does with one request. If it throws, the client gets a reset in place of a reply. */
export type Hook = (request: RelayRequest, forward: Forward) => Promise<RelayReply>;

const HOP_BY_HOP = new Set([
  "connection",
  "expect",
  "host",
  "http2-settings",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

export function keepFields(fields: Fields, keep: (name: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => keep(name)));
}

export function endToEnd(headers: IncomingHttpHeaders): Fields {
  // gRPC needs `te: trailers`, the one value that HTTP/2 allows.
  return keepFields(headers, (name) =>
    name === "te" ? headers.te === "trailers" : !name.startsWith(":") && !HOP_BY_HOP.has(name),
  );
}

/** A middlebox's own answer: an HTML page, whatever the client asked for. */
export function page(status: number, title: string, headers: Fields = {}): RelayReply {
  const html = Buffer.from(`<!DOCTYPE html>\n<html><title>${title}</title><h1>${title}</h1></html>\n`);
  return {
    status,
    headers: { "content-type": "text/html; charset=utf-8", "content-length": `${html.length}`, ...headers },
    body: [html],
  };
}

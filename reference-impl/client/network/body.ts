import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Header } from "../../carriers/http/transport.js";
import { TowlineError } from "../../session/errors.js";

export function headerReader(headers: IncomingHttpHeaders): Header {
  return (name) => headers[name]?.toString();
}

export function connectionLost(cause?: NodeJS.ErrnoException): TowlineError {
  if (cause instanceof TowlineError) return cause;
  // In TLS 1.3 this comes after the client's side of the handshake is done.
  if (cause?.code?.endsWith("ALERT_CERTIFICATE_REQUIRED"))
    return new TowlineError(
      "tls_failed",
      "the other end wants a client certificate, which Towline cannot give",
      { cause },
    );
  const detail = cause ? ` (${cause.code ?? cause.message})` : "";
  return new TowlineError("connection_lost", `the connection broke${detail}`, { cause });
}

/** A reply's body without its content coding. We ask for none, but some proxies compress all the same. */
export function decoded(body: Readable, headers: IncomingHttpHeaders): Readable {
  const coding = headers["content-encoding"]?.trim().toLowerCase();
  if (coding === "br") return body.pipe(createBrotliDecompress());
  return coding === "gzip" || coding === "x-gzip" || coding === "deflate" ? body.pipe(createUnzip()) : body;
}

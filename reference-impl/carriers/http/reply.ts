import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Writable } from "node:stream";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { encode } from "../../session/codec.js";
import type { TowlineError } from "../../session/errors.js";
import { codecFor } from "../../session/json-codec.js";
import { END_OF_STREAM, envelope } from "../duplex/envelope.js";
import { isRpcCode, mediaType, RPC_CODES } from "./refusal.js";

export type NodeRequest = IncomingMessage | Http2ServerRequest;
export type NodeResponse = ServerResponse | Http2ServerResponse;

/** Sends the head, and returns the stream that the body goes to. */
export function startReply(response: NodeResponse, status: number, headers: OutgoingHttpHeaders): Writable {
  (response as ServerResponse).writeHead(status, headers);
  return response as Writable;
}

/** Answers a unary call in the protocol and encoding that it came in. */
export function sendReply<D extends DescMessage>(
  request: NodeRequest,
  response: NodeResponse,
  schema: D,
  message: MessageShape<D>,
): void {
  if (response.writableEnded) return;
  const type = mediaType(request.headers["content-type"]);
  const bytes = encode(schema, message, codecFor(type.endsWith("json")));
  if (type.startsWith("application/grpc")) {
    startReply(response, 200, { "content-type": type }).write(envelope(bytes));
    endReply(request, response);
  } else {
    const headers = {
      "content-type": type,
      "content-length": bytes.length,
      "cache-control": "no-store, no-transform",
    };
    startReply(response, 200, headers).end(bytes);
  }
}

/**
 * Ends a reply, with `error` if there is one, in the protocol that the request used: gRPC, Connect streaming or
 * Connect unary. A unary reply that has already started just ends.
 */
export function endReply(request: NodeRequest, response: NodeResponse, error?: TowlineError): void {
  if (response.writableEnded) return;
  const type = mediaType(request.headers["content-type"]);
  const code = error && (isRpcCode(error.code) ? error.code : "internal");
  const json = code && { code, message: error.message };
  const body = response as Writable;
  if (type.startsWith("application/grpc")) {
    if (!response.headersSent) startReply(response, 200, { "content-type": type });
    const message = json ? { "grpc-message": encodeURIComponent(json.message.toWellFormed()) } : {};
    response.addTrailers({ "grpc-status": String(code ? RPC_CODES[code].grpc : 0), ...message });
    body.end();
  } else if (type.startsWith("application/connect+")) {
    if (!response.headersSent) startReply(response, 200, { "content-type": type });
    body.end(envelope(Buffer.from(JSON.stringify({ error: json })), END_OF_STREAM));
  } else if (json && !response.headersSent) {
    const challenge = code === "unauthenticated" ? { "www-authenticate": "Bearer" } : {};
    startReply(response, RPC_CODES[json.code].http, { "content-type": "application/json", ...challenge });
    body.end(JSON.stringify(json));
  } else {
    body.end();
  }
}

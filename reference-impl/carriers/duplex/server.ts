import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import {
  type DuplexRequest,
  DuplexRequestSchema,
  DuplexResponseSchema,
} from "../../../gen/towline/v1/session_pb.js";
import { decode, encode } from "../../session/codec.js";
import { asTowlineError, TowlineError } from "../../session/errors.js";
import { codecFor } from "../../session/json-codec.js";
import { type Caller, sessionOf } from "../http/caller.js";
import { mediaType } from "../http/refusal.js";
import { endReply, type NodeRequest, type NodeResponse, startReply } from "../http/reply.js";
import { attachStream } from "../http/stream-sink.js";
import type { SessionPort, Sink } from "../hub.js";
import { envelope, envelopeReader } from "./envelope.js";

const CONTENT_TYPE = /^application\/(grpc|(grpc|connect)\+(proto|json))$/;

/**
 * Serves `Duplex` in gRPC or the Connect protocol (DUP-1). The envelopes are written here because connect-node's
 * streaming layer costs about three times as much for each message.
 */
export function serveDuplex(request: NodeRequest, response: NodeResponse, caller: Caller): void {
  const type = mediaType(request.headers["content-type"]);
  if (request.httpVersionMajor < 2) {
    startReply(response, 505, { connection: "close" }).end();
    return;
  }
  if (!CONTENT_TYPE.test(type))
    throw new TowlineError("invalid_argument", "Duplex takes gRPC or Connect streaming");
  const codec = codecFor(type.endsWith("json"));
  const write = (batch: Batch): Uint8Array =>
    envelope(encode(DuplexResponseSchema, { $typeName: "towline.v1.DuplexResponse", batch }, codec));
  let joined: { port: SessionPort; attachment: number; sink: Sink } | undefined;

  const join = (message: DuplexRequest): void => {
    const { port } = sessionOf(caller, message);
    const { attachment, batch } = message;
    startReply(response, 200, { "content-type": type });
    const { expiresAt } = caller;
    const sink = attachStream({ request, response, port, attachment, batch, expiresAt, encode: write });
    joined = { port, attachment, sink };
  };
  const read = envelopeReader(caller.maxBodyBytes, (bytes) => {
    if (response.writableEnded) return;
    const message = decode(DuplexRequestSchema, bytes, codec);
    if (!joined) join(message);
    else if (message.batch) joined.port.receive(joined.attachment, message.batch);
  });
  const end = (error?: TowlineError): void => {
    endReply(request, response, error);
    joined?.sink.end();
  };
  let heldBytes = 0;
  request.on("data", (bytes: Uint8Array) => {
    try {
      const held = response.writableEnded ? heldBytes : read(bytes);
      if (held !== heldBytes) caller.holding(held);
      heldBytes = held;
    } catch (error) {
      end(asTowlineError(error, "internal"));
    }
  });
  request.on("end", () =>
    end(
      joined ? undefined : new TowlineError("invalid_argument", "the stream ended before its first message"),
    ),
  );
}

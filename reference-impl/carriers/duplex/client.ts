import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import {
  DuplexRequestSchema,
  DuplexResponseSchema,
  type SessionKey,
} from "../../../gen/towline/v1/session_pb.js";
import { decode, encode } from "../../session/codec.js";
import { TowlineError } from "../../session/errors.js";
import type { Carrier } from "../carrier.js";
import { connectError, parseJson, RPC_CODES } from "../http/refusal.js";
import type { Header } from "../http/transport.js";
import type { HttpSession } from "../http/uplink.js";
import { END_OF_STREAM, envelope, envelopeReader } from "./envelope.js";

export type DuplexProtocol = "connect" | "grpc";

const PROTOCOLS = {
  connect: { requestType: "application/connect+proto", replyTypes: ["application/connect+proto"] },
  grpc: {
    requestType: "application/grpc",
    replyTypes: ["application/grpc", "application/grpc+proto"],
    headers: { te: "trailers" },
  },
} as const;

function request(batch: Batch, attachment = 0, key?: SessionKey): Uint8Array {
  return envelope(
    encode(DuplexRequestSchema, { $typeName: "towline.v1.DuplexRequest", key, attachment, batch }),
  );
}

function ended(error?: TowlineError): TowlineError {
  return error ?? new TowlineError("connection_lost", "the duplex stream ended");
}

function grpcError(trailer: Header): TowlineError | undefined {
  const status = Number(trailer("grpc-status"));
  const code = Object.entries(RPC_CODES).find(([, { grpc }]) => grpc === status)?.[0];
  // The message is percent-encoded. This decodes it without throwing on a bad escape.
  const message = new URLSearchParams(`m=${trailer("grpc-message") ?? ""}`).get("m");
  return connectError({ code, message: message || code });
}

export function duplexCarrier(
  { service, key, maxBodyBytes }: HttpSession,
  protocol: DuplexProtocol,
): Carrier {
  return {
    name: "duplex",
    attach(number, first, listener) {
      let closed = false;
      const stream = service.call(
        { method: "Duplex", body: request(first, number, key), ...PROTOCOLS[protocol] },
        {
          data: envelopeReader(maxBodyBytes, (message, flags) => {
            if (flags & END_OF_STREAM) throw ended(connectError(Object(parseJson(message)).error));
            const { batch } = decode(DuplexResponseSchema, message);
            if (batch && !closed) listener.receive(batch);
          }),
          end(trailer) {
            throw ended(grpcError(trailer));
          },
          fail: listener.fail,
          drain() {
            attachment.writable = true;
            listener.drain();
          },
        },
      );
      const attachment = {
        writable: true,
        send(batch: Batch): void {
          attachment.writable = stream.write(request(batch));
        },
        close(): void {
          closed = true;
          stream.abort();
        },
      };
      return attachment;
    },
  };
}

import type { Writable } from "node:stream";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import type { TowlineError } from "../../session/errors.js";
import { MAX_DELAY_MS } from "../../session/terms.js";
import type { SessionPort, Sink } from "../hub.js";
import { endReply, type NodeRequest, type NodeResponse } from "./reply.js";

export interface StreamOptions {
  readonly request: NodeRequest;
  readonly response: NodeResponse;
  readonly port: SessionPort;
  readonly attachment: number;
  readonly batch: Batch | undefined;
  /** When the request's token expires, which ends the stream (SEC-4). */
  readonly expiresAt: number | undefined;
  readonly encode: (batch: Batch) => Uint8Array | string;
}

/** Makes a reply whose head has been sent into an attachment's sink, for as long as it lasts. */
export function attachStream({
  request,
  response,
  port,
  attachment,
  batch,
  expiresAt,
  encode,
}: StreamOptions): Sink {
  const body = response as Writable;
  const detach = (): void => {
    clearTimeout(expiry);
    port.detach(attachment, sink);
  };
  const sink = {
    single: false,
    writable: true,
    send(next: Batch): void {
      if (!body.writableEnded) sink.writable = body.write(encode(next));
    },
    end(error?: TowlineError): void {
      detach();
      endReply(request, response, error);
    },
  };
  const expiry = expiresAt && setTimeout(sink.end, Math.min(expiresAt - Date.now(), MAX_DELAY_MS));
  body.on("drain", () => {
    sink.writable = true;
    port.drain();
  });
  body.on("close", detach);
  port.attach(attachment, sink, batch);
  return sink;
}

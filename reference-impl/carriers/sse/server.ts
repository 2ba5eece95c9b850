import { toJsonString } from "@bufbuild/protobuf";
import { type Batch, BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import { EventsRequestSchema } from "../../../gen/towline/v1/session_pb.js";
import { encode } from "../../session/codec.js";
import { type Caller, sessionOf } from "../http/caller.js";
import { mediaType } from "../http/refusal.js";
import { type NodeRequest, type NodeResponse, startReply } from "../http/reply.js";
import { readRequest } from "../http/request.js";
import { attachStream } from "../http/stream-sink.js";

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store, no-transform",
  "x-accel-buffering": "no",
};

function binaryEvent(batch: Batch): string {
  const bytes = encode(BatchSchema, batch);
  return `data: ${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64")}\n\n`;
}

function jsonEvent(batch: Batch): string {
  return `data: ${toJsonString(BatchSchema, batch)}\n\n`;
}

/** Serves `Events` (SSE-1, SSE-2). Rejects if the stream cannot start. */
export async function serveEvents(
  request: NodeRequest,
  response: NodeResponse,
  caller: Caller,
): Promise<void> {
  const json = mediaType(request.headers["content-type"]) === "application/json";
  const message = await readRequest(request, EventsRequestSchema, caller.maxBodyBytes);
  const { port } = sessionOf(caller, message);
  startReply(response, 200, HEADERS);
  const { attachment, batch } = message;
  const { expiresAt } = caller;
  attachStream({
    request,
    response,
    port,
    attachment,
    batch,
    expiresAt,
    encode: json ? jsonEvent : binaryEvent,
  });
}

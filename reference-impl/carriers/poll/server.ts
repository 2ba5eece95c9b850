import type { Writable } from "node:stream";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { PollRequestSchema, PollResponseSchema } from "../../../gen/towline/v1/session_pb.js";
import { emptyBatch } from "../../session/batch.js";
import { type Caller, sessionOf } from "../http/caller.js";
import { endReply, type NodeRequest, type NodeResponse, sendReply } from "../http/reply.js";
import { readRequest } from "../http/request.js";
import type { Sink } from "../hub.js";

/** Holds a `Poll` until the session has something to say, or the hold or the token runs out (POL-2, SEC-4). */
export async function servePoll(request: NodeRequest, response: NodeResponse, caller: Caller): Promise<void> {
  const message = await readRequest(request, PollRequestSchema, caller.maxBodyBytes);
  const { port, pollHoldMs } = sessionOf(caller, message);
  const detach = (): void => {
    clearTimeout(timer);
    port.detach(message.attachment, sink);
  };
  const send = (batch: Batch): void => {
    detach();
    sendReply(request, response, PollResponseSchema, { $typeName: "towline.v1.PollResponse", batch });
  };
  const end: Sink["end"] = (error) => {
    if (!error) return send(emptyBatch());
    detach();
    endReply(request, response, error);
  };
  const sink: Sink = { single: true, writable: true, send, end };
  const timer = setTimeout(sink.end, Math.min(pollHoldMs, (caller.expiresAt ?? Infinity) - Date.now()));
  (response as Writable).on("close", detach);
  port.attach(message.attachment, sink, message.batch);
}

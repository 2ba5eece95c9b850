import {
  AppendRequestSchema,
  AppendResponseSchema,
  OpenRequestSchema,
  OpenResponseSchema,
} from "../../../gen/towline/v1/session_pb.js";
import { emptyBatch } from "../../session/batch.js";
import { type Caller, sessionOf } from "./caller.js";
import { type NodeRequest, type NodeResponse, sendReply } from "./reply.js";
import { readRequest } from "./request.js";

export async function serveOpen(request: NodeRequest, response: NodeResponse, caller: Caller): Promise<void> {
  const message = await readRequest(request, OpenRequestSchema, caller.maxBodyBytes);
  sendReply(request, response, OpenResponseSchema, caller.open(message));
}

export async function serveAppend(
  request: NodeRequest,
  response: NodeResponse,
  caller: Caller,
): Promise<void> {
  const message = await readRequest(request, AppendRequestSchema, caller.maxBodyBytes);
  const batch = await sessionOf(caller, message).port.append(
    message.attachment,
    message.batch ?? emptyBatch(),
  );
  sendReply(request, response, AppendResponseSchema, { $typeName: "towline.v1.AppendResponse", batch });
}

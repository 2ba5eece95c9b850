import { type AppendRequest, AppendRequestSchema } from "../../gen/towline/v1/session_pb.js";
import { decode, encode } from "../peer/wire.js";

/** Changes the body of an `Append`, `Poll` or `Events` request. All three have the same fields. */
export function tamperWithRequest(body: Uint8Array, json: boolean, change: (request: AppendRequest) => void) {
  const request = decode(AppendRequestSchema, body, json);
  change(request);
  return encode(AppendRequestSchema, request, json);
}

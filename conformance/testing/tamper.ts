import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { type AppendRequest, AppendRequestSchema } from "../../gen/towline/v1/session_pb.js";
import { decode, encode } from "../peer/wire.js";

/** Makes a batch's frames take effect in the order in which they came, by giving them each other's numbers. */
export function takeAsTheyCome(batch: Batch | undefined): void {
  const numbers = batch?.frames.map(({ sequence }) => sequence).sort((a, b) => a - b) ?? [];
  for (const [index, frame] of batch?.frames.entries() ?? []) {
    frame.sequence = numbers[index] ?? 0;
  }
}

/** Changes the body of an `Append`, `Poll` or `Events` request. All three have the same fields. */
export function tamperWithRequest(body: Uint8Array, json: boolean, change: (request: AppendRequest) => void) {
  const request = decode(AppendRequestSchema, body, json);
  change(request);
  return encode(AppendRequestSchema, request, json);
}

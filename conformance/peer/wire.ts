import {
  create,
  type DescMessage,
  fromBinary,
  fromJsonString,
  type MessageInitShape,
  type MessageShape,
  toBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { type Batch, BatchSchema, type Frame } from "../../gen/towline/v1/batch_pb.js";
import { Carrier, type Limits, type Timers } from "../../gen/towline/v1/session_pb.js";
import { Code, type Status } from "../../gen/towline/v1/status_pb.js";
import type { CarrierName } from "../networks/network.js";

export type Role = "client" | "server";

/** What `Open` settled. */
export interface Terms {
  readonly limits: Limits;
  readonly timers: Timers;
  readonly json: boolean;
}

export const SERVICE_PATH = "/towline.v1.SessionService/";
/** What a frame or a message weighs beyond its content. */
export const OVERHEAD = 32;
/** The peer's batches stay within the floor of `max_batch_bytes`, so they suit any terms. */
export const BATCH_WEIGHT = 2048;

export const CARRIERS: Readonly<Record<CarrierName, Carrier>> = {
  duplex: Carrier.DUPLEX,
  sse: Carrier.SSE,
  poll: Carrier.POLL,
};

/** The known carriers of a list, best first. */
export function carrierNames(carriers: readonly Carrier[]): CarrierName[] {
  return (["duplex", "sse", "poll"] as const).filter((name) => carriers.includes(CARRIERS[name]));
}

export function batchOf(init: MessageInitShape<typeof BatchSchema>): Batch {
  return create(BatchSchema, init);
}

export function weigh(frames: readonly Frame[]): number {
  return frames.reduce((sum, { body }) => sum + OVERHEAD + contentLength(body), 0);
}

function contentLength(body: Frame["body"]): number {
  switch (body.case) {
    case "message":
    case "fragment":
      return body.value.length;
    case "open":
      return Buffer.byteLength(body.value.kind);
    case "end":
      return Buffer.byteLength(body.value.message);
    default:
      return 0;
  }
}

/** A status code as the specification writes it (LIM-7). */
export function codeName(status: Status): string {
  return (status.code !== Code.UNSPECIFIED && Code[status.code]) || "INTERNAL";
}

export function unaryType(json: boolean): string {
  return json ? "application/json" : "application/proto";
}

export function encode<D extends DescMessage>(
  schema: D,
  init: MessageInitShape<D>,
  json: boolean,
): Uint8Array {
  const message = create(schema, init);
  return json ? Buffer.from(toJsonString(schema, message)) : toBinary(schema, message);
}

export function decode<D extends DescMessage>(schema: D, bytes: Uint8Array, json: boolean): MessageShape<D> {
  return json
    ? fromJsonString(schema, Buffer.from(bytes).toString(), { ignoreUnknownFields: true })
    : fromBinary(schema, bytes);
}

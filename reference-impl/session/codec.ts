import {
  type DescMessage,
  fromBinary,
  fromJsonString,
  type MessageShape,
  toBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { messageOf, TowlineError } from "./errors.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true });

export function encode<D extends DescMessage>(schema: D, message: MessageShape<D>, json = false): Uint8Array {
  return json ? encoder.encode(toJsonString(schema, message)) : toBinary(schema, message);
}

/** Throws `invalid_argument` for bytes that are not such a message. Unknown fields are dropped (VER-3). */
export function decode<D extends DescMessage>(schema: D, bytes: Uint8Array, json = false): MessageShape<D> {
  try {
    return json
      ? fromJsonString(schema, decoder.decode(bytes), { ignoreUnknownFields: true })
      : fromBinary(schema, bytes, { readUnknownFields: false });
  } catch (cause) {
    throw new TowlineError("invalid_argument", `a ${schema.name} is malformed: ${messageOf(cause)}`, {
      cause,
    });
  }
}

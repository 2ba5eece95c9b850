import {
  type DescMessage,
  fromBinary,
  fromJsonString,
  type MessageShape,
  toBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { hasTooManyEntries, hasTooManyValues } from "./entries.js";
import { messageOf, TowlineError } from "./errors.js";

const READ_OPTIONS = { readUnknownFields: false };
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true });

export function encode<D extends DescMessage>(schema: D, message: MessageShape<D>, json = false): Uint8Array {
  return json ? encoder.encode(toJsonString(schema, message)) : toBinary(schema, message);
}

/**
 * Throws `invalid_argument` for bytes that are not such a message, and `resource_exhausted` for one with too many
 * entries (LIM-8). Unknown fields are dropped (VER-3).
 */
export function decode<D extends DescMessage>(schema: D, bytes: Uint8Array, json = false): MessageShape<D> {
  try {
    if (json) {
      const text = decoder.decode(bytes);
      if (!hasTooManyValues(text)) return fromJsonString(schema, text, { ignoreUnknownFields: true });
    } else if (!hasTooManyEntries(schema, bytes)) {
      return fromBinary(schema, bytes, READ_OPTIONS);
    }
  } catch (cause) {
    throw new TowlineError("invalid_argument", `a ${schema.name} is malformed: ${messageOf(cause)}`, {
      cause,
    });
  }
  throw new TowlineError("resource_exhausted", `a ${schema.name} has too many entries`);
}

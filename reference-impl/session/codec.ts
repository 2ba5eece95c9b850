import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import { hasTooManyEntries } from "./entries.js";
import { messageOf, TowlineError } from "./errors.js";

/** One of protobuf's formats. JSON is in a file of its own, because the client does without it, and is smaller so. */
export interface Codec {
  write<D extends DescMessage>(schema: D, message: MessageShape<D>): Uint8Array;
  /** Gives nothing if the message has too many entries (LIM-8). Unknown fields are dropped (VER-3). */
  read<D extends DescMessage>(schema: D, bytes: Uint8Array): MessageShape<D> | undefined;
}

const READ_OPTIONS = { readUnknownFields: false };

export const BINARY: Codec = {
  write: toBinary,
  read: (schema, bytes) =>
    hasTooManyEntries(schema, bytes) ? undefined : fromBinary(schema, bytes, READ_OPTIONS),
};

export function encode<D extends DescMessage>(
  schema: D,
  message: MessageShape<D>,
  codec = BINARY,
): Uint8Array {
  return codec.write(schema, message);
}

/** Throws `invalid_argument` for bytes that are not such a message, and `resource_exhausted` for too many entries. */
export function decode<D extends DescMessage>(schema: D, bytes: Uint8Array, codec = BINARY): MessageShape<D> {
  let message: MessageShape<D> | undefined;
  try {
    message = codec.read(schema, bytes);
  } catch (cause) {
    throw new TowlineError("invalid_argument", `a ${schema.name} is malformed: ${messageOf(cause)}`, {
      cause,
    });
  }
  if (!message) throw new TowlineError("resource_exhausted", `a ${schema.name} has too many entries`);
  return message;
}

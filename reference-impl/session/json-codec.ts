import { fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { BINARY, type Codec } from "./codec.js";
import { hasTooManyValues } from "./entries.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true });

const JSON_CODEC: Codec = {
  write: (schema, message) => encoder.encode(toJsonString(schema, message)),
  read(schema, bytes) {
    const text = decoder.decode(bytes);
    return hasTooManyValues(text) ? undefined : fromJsonString(schema, text, { ignoreUnknownFields: true });
  },
};

export function codecFor(json: boolean): Codec {
  return json ? JSON_CODEC : BINARY;
}

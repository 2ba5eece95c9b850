import { fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { BINARY, type Codec } from "./codec.js";
import { hasTooManyValues } from "./entries.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true });

/** `JSON.stringify` escapes a surrogate only if it is lone. An escaped backslash is matched so as to skip it. */
const LONE_SURROGATE = /(\\\\)|\\ud[89a-f][\da-f]{2}/g;

/** The binary encoding does this by itself (TXT-4). */
function wellFormed(json: string): string {
  return json.replace(LONE_SURROGATE, (_match, backslash?: string) => backslash ?? "\ufffd");
}

const JSON_CODEC: Codec = {
  write: (schema, message) => encoder.encode(wellFormed(toJsonString(schema, message))),
  read(schema, bytes) {
    const text = decoder.decode(bytes);
    return hasTooManyValues(text) ? undefined : fromJsonString(schema, text, { ignoreUnknownFields: true });
  },
};

export function codecFor(json: boolean): Codec {
  return json ? JSON_CODEC : BINARY;
}

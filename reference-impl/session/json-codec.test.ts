import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EditSchema } from "../../gen/towline/v1/text_pb.js";
import { decode, encode } from "./codec.js";
import { codecFor } from "./json-codec.js";

test.for([false, true])("a lone surrogate is sent as U+FFFD (TXT-4; JSON: %s)", (json) => {
  const text = "\ud83d 😀 \ude00 \\ud83d \\\ud83d";
  const bytes = encode(EditSchema, create(EditSchema, { text }), codecFor(json));
  expect(decode(EditSchema, bytes, codecFor(json)).text).toBe("\ufffd 😀 \ufffd \\ud83d \\\ufffd");
});

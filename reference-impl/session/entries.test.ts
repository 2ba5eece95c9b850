import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import { AppendRequestSchema } from "../../gen/towline/v1/session_pb.js";
import { gather } from "./batch.js";
import { decode, encode } from "./codec.js";
import { hasTooManyValues, MAX_ENTRIES } from "./entries.js";
import { Inflow } from "./inflow.js";
import { codecFor } from "./json-codec.js";
import { DEFAULT_LIMITS } from "./terms.js";

const EXHAUSTED = expect.objectContaining({ code: "resource_exhausted" });
const times = (count, item) => Array.from({ length: count }, () => item);

test.for([false, true])("the fullest batch that the limits allow decodes (JSON: %s)", (json) => {
  const frames = times(DEFAULT_LIMITS.maxBatchBytes / 32, {
    sequence: 1,
    channel: 1,
    body: { case: "open", value: {} },
  });
  const bytes = encode(BatchSchema, create(BatchSchema, { frames }), codecFor(json));
  expect(decode(BatchSchema, bytes, codecFor(json)).frames).toHaveLength(frames.length);
});

test.for([
  ["frames", {}],
  ["cancels", 1],
])("too many %s are refused, however deep they lie (LIM-8)", ([name, item]) => {
  const bytes = (count) =>
    encode(AppendRequestSchema, create(AppendRequestSchema, { batch: { [name]: times(count, item) } }));
  expect(decode(AppendRequestSchema, bytes(MAX_ENTRIES - 1)).batch[name]).toHaveLength(MAX_ENTRIES - 1);
  expect(() => decode(AppendRequestSchema, bytes(MAX_ENTRIES))).toThrow(EXHAUSTED);
});

test("a long message with every wire type that we use decodes", () => {
  const value = { id: 1, anchor: { crc32: 7 }, edits: [{ text: "x".repeat(MAX_ENTRIES) }] };
  const message = create(DocumentResponseSchema, { body: { case: "suggestion", value } });
  expect(decode(DocumentResponseSchema, encode(DocumentResponseSchema, message))).toEqual(message);
});

test("a wrong wire type cannot hide entries from the count", () => {
  const asVarints = Buffer.alloc(4 * MAX_ENTRIES, "\x08\x00");
  expect(() => decode(BatchSchema, asVarints)).toThrow(/wrong wire type/);
});

test("JSON is counted outside its strings only", () => {
  const many = times(4 * MAX_ENTRIES, "{}").join();
  expect(hasTooManyValues(JSON.stringify({ text: `\\"${many}` }))).toBe(false);
  expect(() => decode(BatchSchema, Buffer.from(`{"x":"\\\\","frames":[${many}]}`), codecFor(true))).toThrow(
    EXHAUSTED,
  );
});

test("gathering keeps the bytes, in few parts", () => {
  const lengths = fc.array(fc.oneof(fc.nat(3), fc.nat(20_000)), { maxLength: 50 });
  fc.assert(
    fc.property(lengths, (all) => {
      const pieces = all.map((length, i) => Buffer.alloc(length, i));
      const parts = [];
      for (const piece of pieces) gather(parts, piece);
      const whole = Buffer.concat(pieces);
      return whole.equals(Buffer.concat(parts)) && parts.length <= 1 + whole.length / 16_384;
    }),
    { seed: 1 },
  );
});

test("an unread message does not keep its batch alive", () => {
  const inflow = new Inflow(DEFAULT_LIMITS);
  inflow.push(new Uint8Array(2 ** 20).fill(7).subarray(0, 3), true);
  const message = inflow.read();
  expect([[...message], message.buffer.byteLength]).toEqual([[7, 7, 7], 3]);
});

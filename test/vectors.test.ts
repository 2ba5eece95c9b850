import { readFileSync } from "node:fs";
import { createRegistry, fromJson, toJson } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { BatchSchema, file_towline_v1_batch } from "../gen/towline/v1/batch_pb.js";
import { file_towline_v1_completion } from "../gen/towline/v1/completion_pb.js";
import { file_towline_v1_diffs } from "../gen/towline/v1/diffs_pb.js";
import { file_towline_v1_document } from "../gen/towline/v1/document_pb.js";
import { file_towline_v1_pipe } from "../gen/towline/v1/pipe_pb.js";
import { file_towline_v1_session } from "../gen/towline/v1/session_pb.js";
import { file_towline_v1_task } from "../gen/towline/v1/task_pb.js";
import { file_towline_v1_tool } from "../gen/towline/v1/tool_pb.js";
import { eventReader } from "../reference-impl/carriers/sse/client.js";
import { names } from "../reference-impl/exchanges/document/anchor.js";
import { applyEdits, isValidRange } from "../reference-impl/exchanges/document/edits.js";
import { Rope } from "../reference-impl/exchanges/document/rope.js";
import { decode, encode } from "../reference-impl/session/codec.js";
import { codecFor } from "../reference-impl/session/json-codec.js";

const vectors = (name) =>
  JSON.parse(readFileSync(new URL(`../spec/vectors/${name}.json`, import.meta.url), "utf8"));
const registry = createRegistry(
  file_towline_v1_batch,
  file_towline_v1_session,
  file_towline_v1_document,
  file_towline_v1_completion,
  file_towline_v1_task,
  file_towline_v1_tool,
  file_towline_v1_diffs,
  file_towline_v1_pipe,
);

test.each(vectors("encodings"))("encoding: $name", ({ type, json, hex }) => {
  const schema = registry.getMessage(type);
  expect(toJson(schema, decode(schema, Buffer.from(hex, "hex")))).toEqual(json);
  expect(toJson(schema, decode(schema, Buffer.from(JSON.stringify(json)), codecFor(true)))).toEqual(json);
  expect(toJson(schema, decode(schema, encode(schema, fromJson(schema, json))))).toEqual(json);
});

test.each(vectors("event-streams"))("event stream: $name", ({ stream, batches }) => {
  const bytes = Buffer.from(stream);
  for (let cut = 0; cut <= bytes.length; cut++) {
    const seen = [];
    [bytes.subarray(0, cut), bytes.subarray(cut)].forEach(
      eventReader(1000, (batch) => seen.push(toJson(BatchSchema, batch))),
    );
    expect(seen).toEqual(batches);
  }
});

test.each(vectors("edits"))("edits: $name", ({ text, edits, result }) => {
  const rope = applyEdits(Rope.of(text), edits);
  expect(rope ? { text: rope.slice(), length: rope.length, crc32: rope.crc32 } : null).toEqual(result);
});

test.each(vectors("anchors"))("anchor: $name", ({ buffer: { document, version, text }, anchor, fresh }) => {
  const rope = Rope.of(text);
  expect(names(anchor, { opening: document, version, rope }) && isValidRange(rope, anchor.range)).toBe(fresh);
});

test.each(vectors("offsets"))("offsets in $text", ({ text, positions }) => {
  const rope = Rope.of(text);
  const offsets = Array.from({ length: text.length + 1 }, (_, offset) => offset).filter(
    (at) => !rope.splitsPair(at),
  );
  const measure = (before) => ({
    bytes: Buffer.byteLength(before),
    codePoints: [...before].length,
    offset: before.length,
  });
  expect(offsets.map((offset) => measure(rope.slice(0, offset)))).toEqual(positions);
});

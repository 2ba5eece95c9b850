import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { encode } from "../session/codec.js";
import { envelope, envelopeReader } from "./duplex/envelope.js";
import { eventReader } from "./sse/client.js";

function* splits(bytes) {
  for (let a = 0; a <= bytes.length; a++) {
    for (let b = a; b <= bytes.length; b++)
      yield [bytes.subarray(0, a), bytes.subarray(a, b), bytes.subarray(b)];
  }
}

test("envelopes read the same for every split", () => {
  const messages = [[1, 2, 3], [], [4, 5, 6, 7, 8, 9, 10]];
  for (const parts of splits(Buffer.concat(messages.map((m) => envelope(Uint8Array.from(m)))))) {
    const seen = [];
    parts.forEach(envelopeReader(100, (message) => seen.push([...message])));
    expect(seen).toEqual(messages);
  }
});

test("an envelope that is too long is refused by its header alone", () => {
  expect(() => envelopeReader(100, () => {})(Uint8Array.of(0, 255, 255, 255, 255))).toThrow(/over the limit/);
});

test("an event stream reads the same for every split", () => {
  const data = (ack) =>
    Buffer.from(encode(BatchSchema, create(BatchSchema, { ack, sent: 300 }))).toString("base64");
  const stream = [
    `\uFEFFdata: ${data(1)}\r\n\r\n: é\n`,
    `event: other\ndata: ${data(9)}\n\n`,
    `id: 7\rdata:${data(2).slice(0, 3)}\rdata:${data(2).slice(3)}\r\r`,
    `data: ${data(8)}\n`,
  ];
  for (const parts of splits(Buffer.from(stream.join("")))) {
    const seen = [];
    parts.forEach(eventReader(1000, ({ ack, sent }) => seen.push([ack, sent])));
    expect(seen).toEqual([
      [1, 300],
      [2, 300],
    ]);
  }
});

test("an endless event is refused", () => {
  const read = eventReader(1000, () => {});
  expect(() => read(Buffer.from(`data: ${"A".repeat(2000)}`))).toThrow(/too long/);
});

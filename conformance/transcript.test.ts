import { expect, test } from "vitest";
import { DocumentRequestSchema, DocumentResponseSchema } from "../gen/towline/v1/document_pb.js";
import { batchOf, encode } from "./peer/wire.js";
import { conceal, concealProxy, redact } from "./secrets.js";
import { Transcript } from "./transcript.js";
import { quote } from "./watch.js";

const frame = (sequence, kind, value) => ({ sequence, channel: 1, body: { case: kind, value } });

test.for([false, true])("messages are decoded by kind and direction, across fragments (JSON: %s)", (json) => {
  const transcript = new Transcript();
  const snapshot = encode(DocumentRequestSchema, { body: { case: "snapshot", value: { text: "😀" } } }, json);
  const resync = encode(DocumentResponseSchema, { body: { case: "resync", value: {} } }, json);
  const frames = [
    frame(1, "open", { kind: "document" }),
    frame(2, "fragment", snapshot.subarray(0, 5)),
    frame(3, "message", snapshot.subarray(5)),
    frame(4, "message", new Uint8Array([0xff])),
  ];
  transcript.batch("received", batchOf({ frames }), json);
  transcript.batch("sent", batchOf({ ack: 4, frames: [frame(1, "message", resync)] }), json);
  expect(
    transcript
      .snapshot()()
      .flatMap(({ text }) => text.split("; ")),
  ).toEqual([
    '#1 ch1 open "document"',
    "#2 ch1 fragment of 5 bytes",
    '#3 ch1 {"snapshot":{"text":"😀"}}',
    "#4 ch1 message of 1 bytes, which is no DocumentRequest",
    "ack 4",
    '#1 ch1 {"resync":{}}',
  ]);
});

test("the pings and repeats of a hang do not push out its cause", () => {
  const transcript = new Transcript();
  transcript.note("fault", "cut");
  for (let ping = 1; ping <= 200; ping++) {
    transcript.batch("sent", batchOf({ cancels: [3] }), false);
    transcript.batch("received", batchOf({ ping }), false);
  }
  expect(
    transcript
      .snapshot()()
      .map(({ text }) => text),
  ).toEqual(["cut", "cancel ch3 (200 times)", "ping 200"]);
});

test("a credential is removed in each of its forms, and before a text is cut", () => {
  const secret = Buffer.from("fbefbeffffff00112233445566778899", "hex");
  conceal(secret);
  concealProxy("http://user:p%40ssword@127.0.0.1:1");
  const forms = [secret.toString("hex"), secret.toString("base64url"), "p@ssword", "p%40ssword"];
  for (const form of [...forms, secret.toString("base64"), btoa("user:p@ssword")]) {
    expect(redact(`<${form}>`)).toMatch(/^<\[hidden\]=*>$/);
  }
  expect(quote("x".repeat(150) + secret.toString("hex") + "x".repeat(150))).not.toContain("fbef");
});

test("a flood is shown by its last lines, and a long batch by its first frames", () => {
  const transcript = new Transcript();
  for (let first = 1; first < 100_000; first += 100) {
    const frames = Array.from({ length: 100 }, (_, index) =>
      frame(first + index, "message", new Uint8Array(1)),
    );
    transcript.batch("received", batchOf({ frames }), false);
  }
  const lines = transcript
    .snapshot()()
    .map(({ text }) => text);
  expect([lines.length, lines[0]]).toEqual([61, "(earlier events are left out)"]);
  expect(lines.at(-1)).toMatch(/^#99901 .*; 88 more frames$/);
});

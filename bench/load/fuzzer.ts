// Feeds generated input to all that parses a peer's bytes. It runs in a child, so that a crash or a hang is seen.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Adapter } from "../../conformance/adapter/adapter.js";
import { HarnessError } from "../../conformance/watch.js";
import { ReportSchema } from "../../gen/towline/conformance/v1/adapter_pb.js";
import { BatchSchema, type Frame } from "../../gen/towline/v1/batch_pb.js";
import { DuplexRequestSchema, OpenRequestSchema } from "../../gen/towline/v1/session_pb.js";
import { envelope, envelopeReader } from "../../reference-impl/carriers/duplex/envelope.js";
import { SERVICE_PATH } from "../../reference-impl/carriers/http/routes.js";
import { eventReader } from "../../reference-impl/carriers/sse/client.js";
import { createServer } from "../../reference-impl/server/index.js";
import { emptyBatch } from "../../reference-impl/session/batch.js";
import { decode } from "../../reference-impl/session/codec.js";
import { codecFor } from "../../reference-impl/session/json-codec.js";
import { coded, FUZZED_AGENT, type FuzzedEnd, fuzzedClient, fuzzedServer } from "./fuzz-peers.js";
import { Inputs } from "./inputs.js";

export interface FuzzCounts {
  inputs: number;
  /** How many of them a parser refused outright. The rest reached the session or its exchanges. */
  refused: number;
}

/** Feeds some inputs, and counts them. */
type Target = (counts: FuzzCounts) => void | Promise<void>;

const MAX_BYTES = 4096;
const INPUTS_PER_SESSION = 24;
const { seed, size } = JSON.parse(process.argv[2] ?? "{}") as { seed: number; size: number };
const inputs = new Inputs(seed);
// Most inputs end in an error, whose stack would take most of the time.
Error.stackTraceLimit = 2;

function attempt(counts: FuzzCounts, parse: () => unknown): void {
  counts.inputs++;
  try {
    parse();
  } catch (error) {
    coded(error);
    counts.refused++;
  }
}

async function startEnd(json: boolean): Promise<FuzzedEnd> {
  if (json || inputs.below(2) === 0) return fuzzedServer(json);
  const end = await fuzzedClient();
  await setImmediate();
  return end;
}

/** Damaged batches. Those that still decode go to a live session, until one ends it. */
async function batches(counts: FuzzCounts): Promise<void> {
  const json = inputs.below(3) === 0;
  const end = await startEnd(json);
  for (let i = 0; i < INPUTS_PER_SESSION; i++)
    attempt(counts, () =>
      end.receive(decode(BatchSchema, inputs.damage(inputs.encoded(BatchSchema, json)), codecFor(json))),
    );
  await setImmediate();
  end.close();
}

/** Sound frames, whose messages are damaged or senseless, on the channels of every exchange. */
async function messages(counts: FuzzCounts): Promise<void> {
  const json = inputs.below(4) === 0;
  const end = await startEnd(json);
  let sequence = 0;
  const send = (channel: number, body: Frame["body"]): void =>
    end.receive({
      ...emptyBatch(),
      frames: [{ $typeName: "towline.v1.Frame", sequence: ++sequence, channel, body }],
    });
  for (const { id, kind } of end.channels)
    if (kind) send(id, { case: "open", value: { $typeName: "towline.v1.Opening", kind } });
  for (let i = 0; i < INPUTS_PER_SESSION && !end.over; i++) {
    const { id, schema } = inputs.pick(end.channels);
    const intact = inputs.encoded(schema, json);
    const value = inputs.below(2) === 0 ? intact : inputs.damage(intact);
    attempt(counts, () => decode(schema, value, codecFor(json)));
    send(id, { case: "message", value });
    if (i % 4 === 3) await setImmediate();
  }
  end.close();
}

function envelopes(counts: FuzzCounts): void {
  const stream = Buffer.concat([0, 1].map(() => envelope(inputs.encoded(DuplexRequestSchema))));
  for (let i = 0; i < INPUTS_PER_SESSION; i++) {
    const read = envelopeReader(MAX_BYTES, (bytes) => decode(DuplexRequestSchema, bytes));
    attempt(counts, () => inputs.split(inputs.damage(stream)).map(read));
  }
}

function events(counts: FuzzCounts): void {
  const lineEnd = inputs.pick(["\n", "\r\n", "\r"]);
  const event = (): string =>
    `: hi${lineEnd}data: ${inputs.encoded(BatchSchema).toString("base64")}${lineEnd.repeat(2)}`;
  const stream = Buffer.from(event() + event());
  for (let i = 0; i < INPUTS_PER_SESSION; i++)
    attempt(counts, () => inputs.split(inputs.damage(stream)).map(eventReader(MAX_BYTES, () => {})));
}

const server = createServer({ ...FUZZED_AGENT, authenticate: () => "fuzzer" });
const { url } = await server.listen();

/** Damaged bodies, over HTTP. The reply has to be a success or a refusal, and never the server's own failure. */
async function requests(counts: FuzzCounts): Promise<void> {
  const method = inputs.pick(["Open", "Append", "Poll", "Events"]);
  const type = inputs.pick(["application/proto", "application/json"]);
  // The three other requests have the fields of this one.
  const intact = inputs.encoded(
    method === "Open" ? OpenRequestSchema : DuplexRequestSchema,
    type.endsWith("json"),
  );
  const body = new Uint8Array(inputs.damage(intact));
  const reply = await fetch(url + SERVICE_PATH + method, {
    method: "POST",
    headers: { "content-type": type },
    body,
  });
  await reply.arrayBuffer();
  if (reply.status !== 200 && reply.status !== 400)
    throw new Error(`${method} was answered with ${reply.status}`);
  counts.inputs++;
  if (!reply.ok) counts.refused++;
}

const folder = mkdtempSync(join(tmpdir(), "towline-fuzz-"));

/** A real child prints a hello and a damaged line, and exits. The suite has to say which of the two went wrong. */
async function adapterLines(counts: FuzzCounts): Promise<void> {
  const file = join(folder, "lines");
  writeFileSync(
    file,
    Buffer.concat([
      Buffer.from('{"hello":{}}\n'),
      inputs.damage(inputs.encoded(ReportSchema, true)),
      Buffer.from("\n"),
    ]),
  );
  const adapter = await Adapter.start({ command: ["cat", file] }, 60_000);
  const failure = await new Promise((fail) => {
    adapter.listener = { report() {}, fail };
  });
  await adapter.close();
  if (!(failure instanceof HarnessError)) throw failure;
  counts.inputs++;
  if (failure.message.includes("not a report")) counts.refused++;
}

/** Each with its share of the inputs. The last two cost a round trip or a process for each. */
const TARGETS: Record<string, [Target, number]> = {
  batches: [batches, 0.3],
  messages: [messages, 0.2],
  envelopes: [envelopes, 0.25],
  events: [events, 0.244],
  requests: [requests, 0.005],
  adapterLines: [adapterLines, 0.001],
};

const results: Record<string, FuzzCounts> = {};
process.on("disconnect", () => process.exit());
for (const [name, [target, share]] of Object.entries(TARGETS)) {
  const counts = { inputs: 0, refused: 0 };
  while (counts.inputs < Math.max(share * size, 20)) await target(counts);
  results[name] = counts;
}
rmSync(folder, { recursive: true });
process.send?.(results);

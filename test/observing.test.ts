import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { metrics, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { expect, test } from "vitest";
import { TextBuffer } from "../reference-impl/client/index.js";
import { openTelemetry } from "../reference-impl/server/index.js";
import { answerOf, call, open } from "./calls.js";
import { journal, pair, TOKEN } from "./pair.js";

const TRACE = "0af7651916cd43dd8448eb211c80319c";

test("the log tells what happened, with no token, secret or source text", async () => {
  const lines = journal();
  const add = (fields, message) => lines.add({ ...fields, message });
  const { url, client } = await pair({
    logger: { debug: add, info: add, warn: add, error: add },
    complete: ({ document }) => JSON.parse(document.text),
    task({ prompt }) {
      throw prompt;
    },
  });
  const source = "SOURCE\n    at SOURCE (a:1:1)";
  await expect(client.open(new TextBuffer("file:///SOURCE", source)).complete(0)).rejects.toThrow(
    "handler failed",
  );
  await expect(answerOf(client.task(source))).rejects.toThrow("handler failed");
  await open(url, "WRONG-TOKEN");
  const { key } = await open(url);
  await call(url, "Append", { key, attachment: "SOURCE" });
  await call(url, "Append", { key, attachment: 1, batch: { close: { message: source } } });
  await lines.until(({ message }) => message === "session closed");
  expect(lines.items).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ message: "session opened", principal: "owner", session: key.id }),
      expect.objectContaining({ message: "refused", code: "unauthenticated" }),
      expect.objectContaining({ message: "refused", code: "invalid_argument" }),
    ]),
  );
  const { error } = lines.items.find(({ message }) => message === "a handler failed");
  expect(error.type).toBe("SyntaxError");
  expect(error.stack.join()).toContain("observing.test.ts");
  for (const secret of ["SOURCE", TOKEN, "WRONG-TOKEN", key.secret])
    expect(JSON.stringify(lines.items)).not.toContain(secret);
});

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

test("exchanges continue the trace of Open, handlers run inside them, and all is counted", async () => {
  const spans = journal();
  new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd: spans.add }] }).register();
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const spanId = async () => {
    await null;
    return trace.getActiveSpan().spanContext().spanId;
  };
  const { url, client } = await pair(
    {
      telemetry: await openTelemetry(),
      concurrency: 1,
      complete: spanId,
      task: async ({ say }) => say(await spanId()),
    },
    { headers: { traceparent: `00-${TRACE}-b7ad6b7169203331-01` } },
  );
  const suggestions = await Promise.all(
    ["a", "b"].map((uri) => client.open(new TextBuffer(uri)).complete(0)),
  );
  const inside = [await answerOf(client.task("")), ...suggestions.map(({ text }) => text)];
  const ended = await Promise.all(
    inside.map((id) => spans.until((span) => span.spanContext().spanId === id)),
  );
  expect(new Set(inside).size).toBe(3);
  expect(
    ended.map((span) => [span.name, span.spanContext().traceId, span.attributes["towline.code"]]),
  ).toEqual(["task", "completion", "completion"].map((kind) => [`towline.${kind}`, TRACE, "ok"]));
  await client.openChannel("com.example.unknown");
  expect((await spans.until(({ name }) => name === "towline.other")).status.code).toBe(2);
  await open(url, "wrong");

  const [{ metrics: all }] = (await reader.collect()).resourceMetrics.scopeMetrics;
  const points = Object.fromEntries(all.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
  expect(points).toMatchObject({
    "towline.sessions.active": [{ value: 1 }],
    "towline.refusals": [{ value: 1, attributes: { "towline.code": "unauthenticated" } }],
    "towline.held": [{ value: expect.any(Number) }],
  });
  const counts = points["towline.exchange.duration"].map(({ attributes, value }) => [
    attributes["towline.kind"],
    value.count,
  ]);
  expect(Object.fromEntries(counts)).toEqual({ completion: 2, task: 1, other: 1 });
});

test("importing towline/server loads no Redis client, logger or telemetry", async () => {
  const script = `
    import { createRequire } from "node:module";
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).filter((file) => /redis|pino|opentelemetry/.test(file));
    const { openTelemetry } = await import("towline/server");
    const before = loaded();
    await openTelemetry();
    console.log(JSON.stringify([before, loaded().length > 0]));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
  expect(JSON.parse(stdout)).toEqual([[], true]);
});

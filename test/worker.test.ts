import { MessageChannel, Worker } from "node:worker_threads";
import { fromBinary } from "@bufbuild/protobuf";
import { expect, onTestFinished, test } from "vitest";
import { BatchSchema } from "../gen/towline/v1/batch_pb.js";
import { connectWorker, TextBuffer } from "../reference-impl/client/index.js";
import { serveWorker } from "../reference-impl/worker/index.js";
import { journal } from "./pair.js";

const AGENT = `
  import { parentPort } from "node:worker_threads";
  import { serveWorker } from "${new URL("../dist/reference-impl/worker/index.js", import.meta.url)}";
  parentPort.postMessage("a message of the application's own");
  serveWorker(parentPort, {
    *complete({ document, offset }) {
      if (offset === 1) setImmediate(() => { throw new Error("out of luck"); });
      // Never waits for anything, so only the library can let a cancel in.
      while (offset > 0) yield "x";
      yield document.text;
    },
    async task({ tools, say }) {
      await say((await tools.call("read", {})).text);
    },
  });`;

async function start(code = AGENT, options = {}) {
  const states = journal();
  const url = new URL(`data:text/javascript,${encodeURIComponent(code)}`);
  const client = await connectWorker(() => new Worker(url), { onState: states.add, ...options });
  onTestFinished(() => client.close());
  return { client, states };
}

test("an agent in a worker thread completes, hears a cancel while it spins, and calls tools", async () => {
  const read = {
    name: "read",
    description: "",
    inputSchema: {},
    needsApproval: false,
    run: () => "contents",
  };
  const { client } = await start(AGENT, { tools: [read] });
  expect(client.state.carrier).toBe("port");
  const document = client.open(new TextBuffer("a", "text"));
  const abort = new AbortController();
  await expect(
    document.complete(2, { signal: abort.signal, onChunk: () => abort.abort() }),
  ).rejects.toThrow();
  expect((await document.complete(0)).text).toBe("text");
  const texts = [];
  for await (const event of client.task("go")) if (event.type === "text") texts.push(event.text);
  expect(texts).toEqual(["contents"]);
});

test("a crashed worker is reported and restarted, and gets the documents again", async () => {
  const { client, states } = await start();
  const buffer = new TextBuffer("a", "text");
  const document = client.open(buffer);
  await expect(document.complete(1)).rejects.toThrow("the agent's worker crashed: out of luck");
  expect((await states.until(({ error }) => error)).status).toBe("reconnecting");
  buffer.replace(4, 4, "!");
  expect((await document.complete(0)).text).toBe("text!");
});

test("a worker that cannot start fails the connection with its error", async () => {
  await expect(start("throw new Error('bad import')")).rejects.toThrow(/worker crashed: bad import/);
});

test("a port that falls silent is resumed when it carries batches again", async () => {
  const { port1, port2 } = new MessageChannel();
  serveWorker(port2, {
    complete: ({ document }) => document.text,
    timers: { resendMs: 20, pingAfterMs: 20, pingTimeoutMs: 200, heartbeatMs: 50 },
  });
  let silent = false;
  const pings = journal();
  const port = {
    on: (type, listener) => port1.on(type, listener),
    close: () => port1.close(),
    postMessage(bytes) {
      if (silent) return;
      port1.postMessage(bytes);
      if (client) pings.add(fromBinary(BatchSchema, bytes).ping);
    },
  };
  let client;
  const states = journal();
  client = await connectWorker(() => port, { onState: states.add });
  onTestFinished(() => client.close());
  const buffer = new TextBuffer("a", "text");
  const document = client.open(buffer);
  const highestPing = await pings.until((ping) => ping > 3);

  silent = true;
  await states.until(({ status }) => status === "reconnecting");
  buffer.replace(4, 4, "!");
  const completion = document.complete(0);
  const before = pings.items.length;
  silent = false;

  expect((await completion).text).toBe("text!");
  // The agent echoes the highest ping that it has had, so one that started again from 1 would never be answered.
  expect(pings.items.slice(before).find((ping) => ping > 0)).toBeGreaterThan(highestPing);
});

test("close lets the worker take what was queued before it is ended", async () => {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  const events = [];
  serveWorker(port2, { complete: () => "x", onAccept: () => void events.push("accepted") });
  const client = await connectWorker(() => Object.assign(port1, { terminate: () => events.push("ended") }));
  (await client.open(new TextBuffer("a")).complete(0)).accept();
  await client.close();
  expect(events).toEqual(["accepted", "ended"]);
});

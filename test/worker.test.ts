import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { connectWorker, TextBuffer } from "../reference-impl/client/index.js";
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

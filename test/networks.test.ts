import { once } from "node:events";
import { describe, test, vi } from "vitest";
import { findNetwork, networks } from "../conformance/networks/catalog.js";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { behind } from "./lab.js";
import { barrier, journal } from "./pair.js";

vi.setConfig({ maxConcurrency: 8 });

const TEXT = "\uFEFFline 😀\r\n\u2028".repeat(4000);

/** Streams the document back. At offset 1 it stops after one token, and waits to be cancelled. */
function echoAgent() {
  const [cancelled, accepted] = [barrier(), barrier()];
  async function* complete({ document, offset, signal }) {
    if (offset !== 1) return yield* document.text.match(/.{1,5}/gsu);
    signal.addEventListener("abort", cancelled.resolve);
    yield "first";
    if (!signal.aborted) await once(signal, "abort");
  }
  return { agent: { complete, onAccept: accepted.resolve }, cancelled, accepted };
}

// Vitest fails the run on any uncaught exception or unhandled rejection, so this also shows that no fault causes one.
describe.concurrent("a client with default settings", () => {
  test.for(networks.filter(({ failure }) => !failure))(
    "has the same conversation through $name",
    async (network, context) => {
      const { agent, cancelled, accepted } = echoAgent();
      const { path, options } = await behind(context, network, agent);
      const client = await connect(path.url, options);
      context.onTestFinished(() => client.close());
      const buffer = new TextBuffer("file:///a.txt", TEXT);
      const document = client.open(buffer);
      const abort = new AbortController();
      const stopped = document.complete(1, {
        signal: abort.signal,
        onChunk: () => abort.abort(new Error("stop")),
      });
      await context.expect(stopped).rejects.toThrow("stop");
      await cancelled;
      buffer.replace(0, 1, "typed");
      const expected = buffer.getText();
      const suggestion = await document.complete(0);
      context.expect(suggestion.text === expected && suggestion.accept()).toBe(true);
      context.expect((await accepted).document.text === expected + expected).toBe(true);
    },
  );

  test.for(networks.filter(({ failure }) => failure))(
    "is told $failure on $name",
    async (network, context) => {
      const { path, options } = await behind(context, network);
      await context.expect(connect(path.url, options)).rejects.toMatchObject({ code: network.failure });
    },
  );
});

describe.concurrent("through real mitmproxy", () => {
  test.for([
    [
      "mitm-stream",
      "duplex",
      { path: "Duplex", httpVersion: "2", responseType: "application/connect+proto" },
    ],
    ["mitm-http1", "sse", { path: "Events", httpVersion: "1.1", responseType: "text/event-stream" }],
    ["mitm-buffer", "poll", { path: "Poll", httpVersion: "1.1", responseType: "application/proto" }],
  ])("the record of %s shows that %s carried the traffic", async ([name, carrier, seen], context) => {
    const { path, options } = await behind(context, findNetwork(name), echoAgent().agent);
    const states = journal();
    const client = await connect(path.url, { ...options, onState: states.add });
    context.onTestFinished(() => client.close());
    // The first carrier to answer serves until the best one has.
    await states.until((state) => state.carrier === carrier);
    const text = TEXT.repeat(10);
    context.expect((await client.open(new TextBuffer("a", text)).complete(0)).text === text).toBe(true);
    const carried = (await path.record()).filter(({ responseBytes }) => responseBytes > 20_000);
    for (const request of carried) {
      context
        .expect(request)
        .toMatchObject({ ...seen, status: 200, path: `/towline.v1.SessionService/${seen.path}` });
    }
    const total = carried.reduce((sum, { responseBytes }) => sum + responseBytes, 0);
    context.expect(total).toBeGreaterThan(text.length);
  });

  test("with fallback switched off, mitm-http1 fails with an error that names ALPN", async (context) => {
    const { path, options } = await behind(context, findNetwork("mitm-http1"));
    await context
      .expect(connect(path.url, { ...options, carriers: ["duplex"] }))
      .rejects.toMatchObject({ code: "no_http2", message: context.expect.stringContaining("ALPN") });
  });
});

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { describe, expect, onTestFinished, test } from "vitest";
import { createMessageConnection } from "vscode-jsonrpc/node";
import { serve, towline } from "./cli.js";
import { cutter } from "./cutter.js";
import { CARRIERS } from "./pair.js";

const node = JSON.stringify(process.execPath);

/** Runs `towline pipe` against a server that offers `command`, perhaps through a path that keeps cutting. */
async function pipe(
  command,
  { carrier, cutEveryMs, name = "it", input, serveArgs = [], env = {}, clientEnv } = {},
) {
  const server = await serve(["--pipe", `it=${command}`, ...serveArgs], {
    env: { TOWLINE_TOKEN: "secret-token", ...env },
  });
  const path = cutEveryMs ? await cutter(server.url, cutEveryMs) : server;
  const args = ["pipe", path.url, name, ...(carrier ? ["--carrier", carrier] : [])];
  return { server, path, ...towline(args, { env: { TOWLINE_TOKEN: server.token, ...clientEnv }, input }) };
}

describe.each(CARRIERS)("on %s, while connections are cut every 200 ms", (carrier) => {
  test("bytes, the end of input, error output and the exit status all get through", async () => {
    const { child, done, path } = await pipe("cat; echo oops >&2; exit 7", { carrier, cutEveryMs: 200 });
    const sent = [];
    while (path.cuts < 3) {
      sent.push(randomBytes(100_001));
      await new Promise((resolve) => child.stdin.write(sent.at(-1), resolve));
    }
    child.stdin.end();
    const { status, bytes, stderr } = await done;
    expect([status, stderr, bytes.equals(Buffer.concat(sent))]).toEqual([7, "oops\n", true]);
  });

  test("a real language server answers", async () => {
    const command = `${node} node_modules/vscode-json-languageserver/bin/vscode-json-languageserver --stdio`;
    const { child, done, path } = await pipe(command, { carrier, cutEveryMs: 200 });
    const lsp = createMessageConnection(child.stdout, child.stdin);
    lsp.listen();
    await lsp.sendRequest("initialize", { processId: null, rootUri: null, capabilities: {} });
    for (let n = 0, until = path.cuts + 4; path.cuts < until; n++) {
      const textDocument = {
        uri: `file:///${n}.json`,
        languageId: "json",
        version: 1,
        text: `{"key ${n} 😀": 1}`,
      };
      await lsp.sendNotification("textDocument/didOpen", { textDocument });
      const symbols = await lsp.sendRequest("textDocument/documentSymbol", { textDocument });
      expect(symbols.map(({ name }) => name)).toEqual([`key ${n} 😀`]);
    }
    await lsp.sendRequest("shutdown");
    await lsp.sendNotification("exit");
    expect((await done).status).toBe(0);
  });

  test("the ACP SDK's client and agent complete a prompt", async () => {
    const { child, path } = await pipe(`${node} test/fixtures/acp-agent.js`, { carrier, cutEveryMs: 200 });
    const { agent, client } = acp.methods;
    const texts = [];
    let until;
    const more = () => ({
      outcome: path.cuts < until ? { outcome: "selected", optionId: "more" } : { outcome: "cancelled" },
    });
    const result = await acp
      .client({ name: "test" })
      .onNotification(client.session.update, ({ params }) => void texts.push(params.update.content.text))
      .onRequest(client.session.requestPermission, more)
      .connectWith(
        acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)),
        async (peer) => {
          await peer.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
          const { sessionId } = await peer.request(agent.session.new, { cwd: "/", mcpServers: [] });
          until = path.cuts + 4;
          return peer.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text: "count" }] });
        },
      );
    expect(result.stopReason).toBe("end_turn");
    expect(texts.length).toBeGreaterThan(1);
    expect(texts).toEqual(texts.map((_, n) => `${n} 😀`));
  });
});

test.each(["other", "constructor", "it; echo injected"])(
  "the name %j is refused, since the server has no such pipe",
  async (name) => {
    const { status, stdout, stderr } = await (await pipe("echo ran", { name, input: "" })).done;
    expect([status, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(/no pipe named .* It has: it/);
  },
);

test("the command inherits none of the server's secrets, unless it is passed one", async () => {
  const env = { OPENAI_API_KEY: "key-1", COMPANY_THING: "key-2", WANTED: "yes" };
  const { stdout } = await (await pipe("env", { input: "", env, serveArgs: ["--pipe-env", "WANTED"] })).done;
  expect(stdout).toMatch(/^PATH=/m);
  expect(stdout).toMatch(/^WANTED=yes$/m);
  expect(stdout).not.toMatch(/secret-token|key-1|key-2/);
});

test.each([
  ["exits without reading its input", "head -c 3", 0],
  ["is killed", "kill -9 $$", 137],
  ["does not exist", "no-such-program-anywhere", 127],
])("the status is passed on when the command %s", async (_name, command, status) => {
  const { child, done } = await pipe(command);
  child.stdin.write(Buffer.alloc(4 << 20));
  expect((await done).status).toBe(status);
});

test("stopping the client stops the command and all that it started", async () => {
  const witness = createServer();
  onTestFinished(() => witness.close());
  await once(witness.listen(0, "127.0.0.1"), "listening");
  const script = `process.on("SIGTERM", () => {}); require("net").connect(${witness.address().port}, "127.0.0.1")`;
  const connected = once(witness, "connection");
  const { child, done } = await pipe(`${node} -e '${script}' & wait`);
  const [grandchild] = await connected;
  const gone = once(grandchild.resume(), "close");
  child.kill("SIGINT");
  expect((await done).status).toBe(130);
  await gone;
});

test("a server that dies is a failure, never a clean end", async () => {
  const { server, child, done } = await pipe("cat");
  child.stdin.write("x");
  await once(child.stdout, "data");
  server.child.kill("SIGKILL");
  await server.done;
  const again = towline(["serve", "--port", new URL(server.url).port], {
    env: { TOWLINE_TOKEN: server.token },
  });
  const { status, stderr } = await done;
  expect([status, stderr]).toEqual([1, "towline: the server holds no such session\n"]);
  again.child.kill();
});

test("a signal stops the client even if nobody reads its output", async () => {
  // Fills the client's output past any buffer, and says when the client has begun to wait for room in it.
  const clog = `process.stdout.write(Buffer.alloc(8 << 20));
    process.stdout.on("newListener", (event) => event === "drain" && process.stderr.write("waiting"));`;
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(clog)}`;
  const { child } = await pipe("yes", { clientEnv: { NODE_OPTIONS } });
  child.stdout.pause();
  onTestFinished(() => child.stdout.resume());
  expect(String(await once(child.stderr, "data"))).toBe("waiting");
  child.kill("SIGTERM");
  expect((await once(child, "exit"))[0]).toBe(143);
});

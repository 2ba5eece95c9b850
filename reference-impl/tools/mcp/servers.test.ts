import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MCP_COMMAND, mcpServers } from "../../../test/mcp-server.js";
import { barrier } from "../../../test/pair.js";
import { caller, stubbornCommand } from "../../../test/workspace.js";
import { connectMcp } from "./servers.js";

async function listen(answer) {
  const server = createServer(async (request, response) => {
    const gone = new AbortController();
    response.on("close", () => response.writableEnded || gone.abort());
    const { method, headers } = request;
    const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const reply = await answer(
      new Request("http://127.0.0.1/", { method, headers, body, signal: gone.signal }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
    await pipeline(reply.body ? Readable.fromWeb(reply.body) : [], response).catch(() => {});
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}/` };
}

async function withSession() {
  const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => "one" });
  await mcpServers()().connect(transport);
  return listen((request) => transport.handleRequest(request));
}

async function start(servers) {
  const mcp = await connectMcp(servers);
  onTestFinished(() => mcp.close());
  return { ...mcp, call: caller(mcp.tools) };
}

describe.each([
  ["stdio", () => ({ command: `echo starting; echo '{"log":1}'; ${MCP_COMMAND}` })],
  ["stdio without the initialize handshake", () => ({ command: `${MCP_COMMAND} modern` })],
  ["stdio with a list of arguments", () => ({ command: "sh", args: ["-c", `exec ${MCP_COMMAND}`] })],
  ["HTTP", () => listen(createMcpHandler(mcpServers()).fetch)],
  ["HTTP with a session", withSession],
])("over %s", (_, server) => {
  test("tools answer, fail, report progress and are cancelled", async () => {
    const { tools, call } = await start({ m: await server() });
    expect(tools.filter((tool) => !tool.needsApproval)).toEqual([]);
    expect(tools[0].inputSchema.required).toEqual(["a", "b"]);
    expect(await call("m__add", { a: 2, b: 3 })).toBe("5");
    await expect(call("m__fail")).rejects.toThrow("no such thing");
    expect(await call("m__picture")).toContain("image/png left out");
    expect(await call("m__flood")).toContain("[output truncated: 434464 characters");

    const stop = new AbortController();
    const progress = barrier();
    const hanging = call("m__hang", {}, { signal: stop.signal, output: progress.resolve });
    expect(await progress).toBe("working\n");
    stop.abort();
    await expect(hanging).rejects.toThrow();
    expect(await call("m__await_cancel")).toBe("it was cancelled");
  });
});

test("names are distinct, fit model APIs and reach the right tool", async () => {
  const { tools, call } = await start({ one: { command: MCP_COMMAND }, two: { command: MCP_COMMAND } });
  const names = tools.map(({ name }) => name);
  expect(new Set(names).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^(one|two)__[\w-]{1,59}$/);
  for (const original of ["read_file", "a.b", "a_b", "x".repeat(100)])
    expect(await call(tools.find(({ description }) => description === original).name)).toBe(original);
  await expect(connectMcp({ one__a: { command: "true" } })).rejects.toThrow("cannot name an MCP server");
});

test("a server does not get the token, and its crash is explained", async () => {
  vi.stubEnv("TOWLINE_TOKEN", "secret");
  onTestFinished(() => vi.unstubAllEnvs());
  const { call } = await start({ m: { command: MCP_COMMAND } });
  expect(await call("m__token")).toBe("unset");
  await expect(call("m__crash")).rejects.toThrow("MCP server m: it exited with status 3\nout of cheese");
  await expect(call("m__token")).rejects.toThrow("it exited with status 3");
});

test("a server that cannot start is named, and the others are ended with all that they started", async () => {
  const { command, ended } = await stubbornCommand();
  const servers = { good: { command: `${command} & ${MCP_COMMAND}` }, bad: { command: "no-such-program" } };
  await expect(connectMcp(servers)).rejects.toThrow(/MCP server bad: it exited with status 127.*not found/s);
  await ended;
});

test("giving up on a silent server ends it", async () => {
  const { command, started, ended } = await stubbornCommand();
  const stop = new AbortController();
  const connecting = connectMcp({ m: { command } }, { signal: stop.signal });
  await started;
  stop.abort(new Error("enough"));
  await expect(connecting).rejects.toThrow("enough");
  await ended;
});

test.for([
  [{}, /MCP server odd: it needs a command/],
  [{ command: "true", cwd: "/no/such/folder" }, /MCP server odd: its folder .* does not exist/],
  [{ command: "no-such-program", args: [] }, /MCP server odd: .*no-such-program/],
])("the entry %j is refused with its cause", async ([odd, message]) => {
  await expect(connectMcp({ odd })).rejects.toThrow(message);
});

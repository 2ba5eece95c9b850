import { fileURLToPath } from "node:url";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const PATH = fileURLToPath(import.meta.url);
export const MCP_COMMAND = `"${process.execPath}" "${PATH}"`;

const text = (said) => ({ content: [{ type: "text", text: said }] });

/** Gives a maker of MCP servers for tests, on the official SDK. Those of one maker all hear of a cancel. */
export function mcpServers() {
  let sawCancel;
  const cancelled = new Promise((resolve) => {
    sawCancel = resolve;
  });
  return () => mcpServer(cancelled, sawCancel);
}

function mcpServer(cancelled, sawCancel) {
  const server = new McpServer({ name: "test", version: "1" });
  const plain = (name, run) => server.registerTool(name, { description: name }, run);
  const inputSchema = z.object({ a: z.number(), b: z.number() });
  server.registerTool("add", { inputSchema, annotations: { readOnlyHint: true } }, ({ a, b }) =>
    text(`${a + b}`),
  );
  for (const name of ["read_file", "a.b", "a_b", "x".repeat(100)]) plain(name, () => text(name));
  plain("fail", () => ({ ...text("no such thing"), isError: true }));
  plain("picture", () => ({ content: [{ type: "image", data: "AA==", mimeType: "image/png" }] }));
  plain("flood", () => text("x".repeat(500_000)));
  plain("token", () => text(process.env.TOWLINE_TOKEN ?? "unset"));
  plain("crash", () => new Promise(() => process.stderr.write("out of cheese", () => process.exit(3))));
  plain("await_cancel", () => cancelled.then(() => text("it was cancelled")));
  plain("hang", async ({ mcpReq }) => {
    mcpReq.signal.addEventListener("abort", sawCancel);
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1, message: "working" };
    await mcpReq.notify({ method: "notifications/progress", params });
    return cancelled.then(() => text("too late"));
  });
  return server;
}

if (process.argv[1] === PATH)
  serveStdio(mcpServers(), process.argv[2] === "modern" ? { legacy: "reject" } : {});

import { randomUUID } from "node:crypto";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { httpServer, listenOn } from "./line.js";
import type { Peer, Producer } from "./peer.js";

const IDENTITY = { name: "benchmark", version: "1.0.0" };
const RESPOND = { inputSchema: { request: z.number(), keystroke: z.string().optional() } };
const UPLOAD = { inputSchema: { text: z.string() } };

/** A request is a tool call, and its tokens are progress notifications, which is how MCP streams. */
function mcpServer(producer: Producer): McpServer {
  const server = new McpServer(IDENTITY);
  server.registerTool("respond", RESPOND, async ({ request }, call) => {
    const reply = producer.respond(request, call);
    if (typeof reply === "string") return { content: [{ type: "text", text: reply }] };
    const progressToken = call._meta?.progressToken ?? 0;
    let progress = 0;
    for await (const message of reply) {
      const params = { progressToken, progress: ++progress, message };
      await call.sendNotification({ method: "notifications/progress", params });
    }
    return { content: [] };
  });
  server.registerTool("upload", UPLOAD, ({ text }) => {
    producer.uploaded?.(text);
    return { content: [] };
  });
  return server;
}

export const mcp: Peer = {
  serve(producer, tls) {
    const sessions = new Map<unknown, StreamableHTTPServerTransport>();
    const open = async (): Promise<StreamableHTTPServerTransport> => {
      const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        maxRequestBodySize: 16 << 20,
      });
      await mcpServer(producer).connect(transport);
      return transport;
    };
    const server = httpServer(tls, async (request, response) => {
      const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
      await transport.handleRequest(request, response);
    });
    return listenOn(server, tls);
  },
  async connect(url) {
    const client = new Client(IDENTITY);
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    return {
      async request(request, onToken, { signal, keystroke } = {}) {
        // The SDK swallows what a progress callback throws.
        let failure: unknown;
        const onprogress = ({ message = "" }): void => {
          try {
            onToken(message);
          } catch (error) {
            failure ??= error;
          }
        };
        const call = { name: "respond", arguments: { request, keystroke } };
        const { content } = await client.callTool(call, undefined, { signal, onprogress });
        if (failure) throw failure;
        for (const { text } of content as { text: string }[]) onToken(text);
      },
      // A failure shows as an upload that never arrives.
      upload: (text) => void client.callTool({ name: "upload", arguments: { text } }).catch(() => {}),
      close: () => client.close(),
    };
  },
};

import { createRequire } from "node:module";
import {
  type CallToolResult,
  Client,
  type ContentBlock,
  type Tool as Listed,
  StreamableHTTPClientTransport,
  UnsupportedProtocolVersionError,
} from "@modelcontextprotocol/client";
import type { Tool } from "../../exchanges/tool/tool.js";
import { messageOf } from "../../session/errors.js";
import { CappedText } from "../capped-text.js";
import { CommandTransport } from "./command-transport.js";
import { offeredName } from "./names.js";
import type { McpServer, McpTools } from "./servers.js";

/** The agent sets a call's deadline, so the SDK's default of a minute must not. */
const NO_TIMEOUT = 2 ** 31 - 1;
const GOODBYE_MS = 1000;
const { version } = createRequire(import.meta.url)("towline/package.json") as { version: string };

function blockText(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[resource ${block.uri}]`;
  if (block.type !== "resource") return `[${block.mimeType} left out: only text is passed on]`;
  return "text" in block.resource ? block.resource.text : `[binary resource ${block.resource.uri} left out]`;
}

function resultText({ content, structuredContent }: CallToolResult): string {
  const parts = content.map(blockText);
  if (structuredContent !== undefined && !content.some(({ type }) => type === "text"))
    parts.push(JSON.stringify(structuredContent));
  return new CappedText().add(parts.join("\n")).toString();
}

class Connection {
  readonly #name: string;
  readonly #client: Client;
  readonly #transport: CommandTransport | StreamableHTTPClientTransport;

  constructor(name: string, server: McpServer, mode: "legacy" | "auto") {
    this.#name = name;
    this.#client = new Client({ name: "towline", version }, { versionNegotiation: { mode } });
    this.#transport =
      "command" in server
        ? new CommandTransport(server)
        : new StreamableHTTPClientTransport(new URL(server.url), {
            requestInit: { headers: server.headers },
          });
  }

  async open(signal: AbortSignal | undefined): Promise<McpTools> {
    try {
      await this.#client.connect(this.#transport, { signal });
      const listed =
        this.#client.getServerCapabilities()?.tools && (await this.#client.listTools(undefined, { signal }));
      const distinct = new Map(listed?.tools.map((tool) => [tool.name, tool]));
      return {
        tools: Array.from(distinct.values(), (tool) => this.#offer(tool)),
        close: () => this.#close(),
      };
    } catch (error) {
      const failure = this.#failure(error);
      await this.#close();
      signal?.throwIfAborted();
      throw failure;
    }
  }

  #offer({ name, description = "", inputSchema }: Listed): Tool {
    return {
      name: offeredName(this.#name, name),
      description,
      inputSchema,
      needsApproval: true,
      run: async (input, { signal, output }) => {
        const onprogress = ({ message }: { message?: string }): void =>
          void (message && output(`${message}\n`));
        const result = await this.#client
          .callTool({ name, arguments: input }, { signal, timeout: NO_TIMEOUT, onprogress })
          .catch((error: unknown) => Promise.reject(this.#failure(error)));
        if (result.isError) throw new Error(resultText(result));
        return resultText(result);
      },
    };
  }

  #failure(cause: unknown): Error {
    const ending = this.#transport instanceof CommandTransport ? this.#transport.ending : undefined;
    // `fetch` says only that it failed, and keeps the reason in a chain of causes.
    let root = cause;
    while (root instanceof Error && root.cause instanceof Error) root = root.cause;
    const reason = ending ?? (messageOf(root) || messageOf(cause));
    return new Error(`MCP server ${this.#name}: ${new CappedText().add(reason)}`, { cause });
  }

  async #close(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof StreamableHTTPClientTransport) {
      const timer = setTimeout(() => void transport.close(), GOODBYE_MS);
      // The server expires a session that it was not told of.
      await transport.terminateSession().catch(() => {});
      clearTimeout(timer);
    }
    await this.#client.close();
    await transport.close();
  }
}

export async function connectServer(
  name: string,
  server: McpServer,
  signal?: AbortSignal,
): Promise<McpTools> {
  const connect = (mode: "legacy" | "auto"): Promise<McpTools> =>
    new Connection(name, server, mode).open(signal);
  if (!("command" in server)) {
    if (URL.canParse(String(server.url))) return connect("auto");
    throw new Error(`MCP server ${name}: it needs a command, or a url that starts with http:// or https://`);
  }
  // Some stdio servers exit or fall silent at any request before `initialize`, so the newer handshake comes second.
  return connect("legacy").catch((error: Error) =>
    error.cause instanceof UnsupportedProtocolVersionError ? connect("auto") : Promise.reject(error),
  );
}

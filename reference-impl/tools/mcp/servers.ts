import type { Tool } from "../../exchanges/tool/tool.js";
import { requireOptional } from "../../runtime/optional.js";
import { checkServerName } from "./names.js";

/** An MCP server that a shell command starts, spoken to over stdio. */
export interface McpCommand {
  readonly command: string;
  /** With these, as in MCP settings files, `command` is a program's name, and no shell is used. */
  readonly args?: readonly string[] | undefined;
  readonly cwd?: string | undefined;
  /** Added to our own environment, which it gets without `TOWLINE_TOKEN`. */
  readonly env?: Readonly<Record<string, string>> | undefined;
}

/** An MCP server that is spoken to over Streamable HTTP. */
export interface McpEndpoint {
  readonly url: string | URL;
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

export type McpServer = McpCommand | McpEndpoint;

export interface McpTools {
  /** Named `SERVER__TOOL`. Each needs approval, whatever its server says of it. */
  readonly tools: readonly Tool[];
  /** Disconnects, and ends the servers that were started. */
  close(): Promise<void>;
}

/** Connects to MCP servers, by name, and lists their tools. If any fails, none is left running. `signal` gives up. */
export async function connectMcp(
  servers: Readonly<Record<string, McpServer>>,
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<McpTools> {
  Object.keys(servers).forEach(checkServerName);
  if (Object.keys(servers).length > 0) requireOptional("@modelcontextprotocol/client", "using an MCP server");
  const attempts = Object.entries(servers).map(async ([name, server]) =>
    (await import("./connection.js")).connectServer(name, server, signal),
  );
  const outcomes = await Promise.allSettled(attempts);
  const connected = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  const close = async (): Promise<void> =>
    void (await Promise.all(connected.map((server) => server.close())));
  const failed = outcomes.find((outcome) => outcome.status === "rejected");
  if (!failed) return { tools: connected.flatMap(({ tools }) => tools), close };
  await close();
  throw failed.reason;
}

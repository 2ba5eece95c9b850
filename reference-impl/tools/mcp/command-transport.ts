import { existsSync } from "node:fs";
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { type RunningCommand, runCommand } from "../../runtime/process.js";
import { messageOf } from "../../session/errors.js";
import { commandEnvironment } from "../environment.js";
import type { McpCommand } from "./servers.js";

/** How long a server has to exit by itself once its input has ended. */
const EXIT_MS = 500;
const MAX_COMPLAINT = 2000;

/**
 * MCP's stdio transport, on a process group. The SDK's own ends only the process that it started, and so leaves
 * behind the real server under a shell or a launcher such as `npx`.
 */
export class CommandTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #server: McpCommand;
  readonly #stop = new AbortController();
  readonly #buffer = new ReadBuffer();
  #running: RunningCommand | undefined;
  #ended: Promise<void> | undefined;

  constructor(server: McpCommand) {
    this.#server = server;
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#server;
    if (cwd && !existsSync(cwd)) throw new Error(`its folder ${cwd} does not exist`);
    this.#running = runCommand(command, {
      args,
      cwd,
      env: { ...commandEnvironment(), ...env },
      signal: this.#stop.signal,
    });
    const { child, status } = this.#running;
    let complaint = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(-MAX_COMPLAINT);
    });
    child.stdout.on("data", (bytes: Buffer) => this.#read(bytes));
    this.#ended = status
      .then((code) => `it exited with status ${code}\n${complaint}`.trim(), messageOf)
      .then((ending) => {
        this.ending ??= ending;
        this.onclose?.();
      });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#running?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#running?.child.stdin.end();
    const timer = setTimeout(() => this.#stop.abort(), EXIT_MS);
    await this.#ended;
    clearTimeout(timer);
  }

  #read(bytes: Buffer): void {
    try {
      this.#buffer.append(bytes);
    } catch (error) {
      this.ending ??= `it sent too large a message: ${messageOf(error)}`;
      this.#stop.abort();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Servers do log JSON to stdout. The line has been consumed, and the next may be sound.
        this.onerror?.(error as Error);
      }
    }
  }
}

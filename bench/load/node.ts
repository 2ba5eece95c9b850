// One server process for the load runs. Its agent makes output that a client can check token by token.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Agent,
  createServer,
  joinCluster,
  openRedisDiffLog,
  type ServerOptions,
} from "../../reference-impl/server/index.js";
import { reportMemory } from "./memory.js";

export interface NodeOptions extends Pick<ServerOptions, "timers" | "quotas"> {
  readonly port?: number;
  readonly redis?: string;
  readonly leaseMs?: number;
  /** A cap on the heap. */
  readonly heapMib?: number;
}

/** A task's prompt, as JSON. The answer is the numbers from 0, each followed by a space. */
export interface Job {
  readonly id: string;
  readonly tokens: number;
  readonly gapMs: number;
  /** Half way, the agent calls the tool `mark` with the id. */
  readonly tool?: boolean;
}

async function* count(from: number, to: number, gapMs: number): AsyncGenerator<string> {
  for (let i = from; i < to; i++) {
    if (gapMs > 0) await sleep(gapMs);
    yield `${i} `;
  }
}

const agent: Agent = {
  complete: ({ document }) => [String(document.length), ":", document.slice(document.length - 16)],
  async task({ prompt, say, tools }) {
    const { id, tokens, gapMs, tool } = JSON.parse(prompt) as Job;
    const half = Math.floor(tokens / 2);
    await say(count(0, half, gapMs));
    const result = tool ? await tools.call("mark", { id }) : undefined;
    if (result && result.text !== id) throw new Error("the tool call failed");
    await say(count(half, tokens, gapMs));
  },
  pipes: {
    async echo({ input, write }) {
      for await (const bytes of input) await write(bytes);
      return 0;
    },
  },
  channels: {
    "load.unread": ({ signal }) =>
      new Promise((resolve) => signal.addEventListener("abort", () => resolve())),
  },
};

const { port, redis, leaseMs, timers, quotas } = JSON.parse(process.argv[2] ?? "{}") as NodeOptions;
const logger = { debug() {}, info() {}, warn() {}, error: console.error };
const diffs = redis ? await openRedisDiffLog(redis, { logger }) : undefined;
const server = createServer({
  ...agent,
  diffs,
  logger,
  timers,
  quotas,
  cluster: redis ? await joinCluster(redis, { logger, leaseMs }) : undefined,
  // Loopback only, and the token is the principal's name.
  authenticate: ({ token }) => token,
});
const { url } = await server.listen({ port });
process.on("SIGTERM", () => void server.drain().then(() => process.exit()));
reportMemory(url);

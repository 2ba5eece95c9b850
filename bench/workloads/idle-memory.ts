import { setTimeout } from "node:timers/promises";
import { ask, openMany } from "../harness/streams.js";
import { replyTo } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";
import { EVERY_PEER, loadPeer, MAIN_PEERS, type PeerName } from "../peers/catalog.js";
import type { Session, Tls } from "../peers/peer.js";

/** V8's young generation grows by tens of MiB under any load, which would be counted against the sessions. */
const FLAGS = ["--expose-gc", "--max-semi-space-size=1"];

export async function server(peer: PeerName, tls: Tls | undefined) {
  const url = await (await loadPeer(peer)).serve({ respond: replyTo }, tls);
  return {
    url: () => url,
    async memory() {
      // Buffers and pages are given back some time after a collection.
      for (let pass = 0; pass < 2; pass++) {
        globalThis.gc?.();
        await setTimeout(30);
      }
      const { rss, heapUsed, external } = process.memoryUsage();
      return { resident: rss / 1024, heap: (heapUsed + external) / 1024 };
    },
  };
}

export async function client(name: PeerName, url: string) {
  const peer = await loadPeer(name);
  const held: Session[] = [];
  const open = async (): Promise<Session> => {
    const session = await peer.connect(url);
    await ask(session, 0);
    return session;
  };
  return { add: async (count: number) => void held.push(...(await openMany(count, open))) };
}

export const idleMemory: Workload = {
  name: "idle-memory",
  title: "The server's growth for each further session that has made one request and is now idle",
  metrics: {
    resident: { label: "resident", unit: "KiB/session" },
    heap: { label: "heap and buffers", unit: "KiB/session" },
  },
  rounds: 3,
  targets: [
    {
      subject: "towline-duplex",
      metric: "resident",
      versus: ["times", "connect-node"],
      bound: ["at most", 0.5],
    },
  ],
  contenders: EVERY_PEER.map((name) => ({
    name,
    onRequest: !MAIN_PEERS.includes(name),
    async start(stage) {
      const count = stage.size(500, 20);
      const agent = await stage.spawn(import.meta.url, server, [name, stage.settings.tls], FLAGS);
      const editor = await stage.spawn(import.meta.url, client, [name, await agent.url()]);
      return async () => {
        const before = await agent.memory();
        await editor.add(count);
        const after = await agent.memory();
        return {
          resident: (after.resident - before.resident) / count,
          heap: (after.heap - before.heap) / count,
        };
      };
    },
  })),
};

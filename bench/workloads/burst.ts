import { burstTokens, readBursts } from "../harness/streams.js";
import type { Workload } from "../harness/workload.js";
import { CARRIERS, loadPeer, OTHERS, type PeerName } from "../peers/catalog.js";
import type { Tls } from "../peers/peer.js";

export async function server(peer: PeerName, tls: Tls | undefined, count: number) {
  const url = await (await loadPeer(peer)).serve({ respond: (request) => burstTokens(request, count) }, tls);
  return { url: () => url };
}

export async function client(peer: PeerName, url: string, count: number) {
  const session = await (await loadPeer(peer)).connect(url);
  return { run: async (leastMs: number) => ({ rate: await readBursts(session.request, count, leastMs) }) };
}

export const burst: Workload = {
  name: "burst",
  title: "Streams of 100,000 tokens, produced 500 a turn of the event loop",
  metrics: { rate: { label: "rate", unit: "k tokens/s", moreIsBetter: true } },
  rounds: 5,
  warmUps: 3,
  targets: [
    { subject: "towline-duplex", metric: "rate", versus: ["times", "bare-sse"], bound: ["at least", 5] },
    { subject: "towline-sse", metric: "rate", versus: ["times", "bare-sse"], bound: ["at least", 5] },
    {
      subject: "towline-poll",
      metric: "rate",
      versus: ["times", "socket.io-polling"],
      bound: ["at least", 10],
    },
  ],
  contenders: [...CARRIERS, "towline-task" as const, ...OTHERS].map((name) => ({
    name,
    async start(stage) {
      const count = stage.size(100_000, 2000);
      const agent = await stage.spawn(import.meta.url, server, [name, stage.settings.tls, count]);
      const editor = await stage.spawn(import.meta.url, client, [name, await agent.url(), count]);
      return () => editor.run(stage.size(300, 0));
    },
  })),
};

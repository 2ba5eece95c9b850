import { median, quantile } from "../harness/statistics.js";
import { ask, now } from "../harness/streams.js";
import { replyTo } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";
import { CARRIERS, loadPeer, OTHERS, type PeerName } from "../peers/catalog.js";
import { REQUESTS, type Tls } from "../peers/peer.js";

export async function server(peer: PeerName, tls: Tls | undefined) {
  const url = await (await loadPeer(peer)).serve({ respond: replyTo }, tls);
  return { url: () => url };
}

export async function client(peer: PeerName, url: string) {
  const session = await (await loadPeer(peer)).connect(url);
  return {
    async run(ms: number) {
      const times: number[] = [];
      const end = now() + ms;
      do times.push(1000 * (await ask(session, times.length % REQUESTS)));
      while (now() < end);
      return { median: median(times), p99: quantile(times, 0.99) };
    },
  };
}

export const roundTrip: Workload = {
  name: "round-trip",
  title: "One small request and its reply, one after another",
  metrics: { median: { label: "median", unit: "µs" }, p99: { label: "p99", unit: "µs" } },
  rounds: 5,
  warmUps: 0,
  targets: [
    { subject: "towline-duplex", metric: "median", versus: ["times", "grpc-js"], bound: ["at most", 1.25] },
  ],
  contenders: [...CARRIERS, "towline-channel" as const, ...OTHERS].map((name) => ({
    name,
    async start(stage) {
      const agent = await stage.spawn(import.meta.url, server, [name, stage.settings.tls]);
      const editor = await stage.spawn(import.meta.url, client, [name, await agent.url()]);
      // One call at a time is slow to bring the optimiser in, so the warm-up is longer than a run.
      await editor.run(stage.size(1200, 0));
      return () => editor.run(stage.size(200, 30));
    },
  })),
};

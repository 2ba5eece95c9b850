import { setTimeout } from "node:timers/promises";
import { median, quantile } from "../harness/statistics.js";
import { ask, now, openMany, pacedTokens, timeStream } from "../harness/streams.js";
import { replyTo } from "../harness/tokens.js";
import type { Target, Workload } from "../harness/workload.js";
import { EVERY_PEER, loadPeer, MAIN_PEERS, type PeerName } from "../peers/catalog.js";
import { REQUESTS, type Tls } from "../peers/peer.js";

/** A request that is answered at once, to see that a session is up. Each of the others is one session's stream. */
const GREETING = REQUESTS - 1;
/** The streams start evenly over this long, so that their tokens do not fall in step. */
const RAMP_MS = 200;

interface Load {
  readonly sessions: number;
  readonly count: number;
  readonly intervalMs: number;
}

export async function server(peer: PeerName, tls: Tls | undefined, { count, intervalMs }: Load) {
  const starts = new Float64Array(REQUESTS);
  const respond = (request: number) => {
    if (request === GREETING) return replyTo(request);
    const start = now();
    starts[request] = start;
    return pacedTokens(request, { count, intervalMs, start });
  };
  const url = await (await loadPeer(peer)).serve({ respond }, tls);
  return { url: () => url, starts: () => starts, cpu: (since?: NodeJS.CpuUsage) => process.cpuUsage(since) };
}

export async function client(name: PeerName, url: string, load: Load) {
  const peer = await loadPeer(name);
  const sessions = await openMany(load.sessions, async () => {
    const session = await peer.connect(url);
    await ask(session, GREETING);
    return session;
  });
  return {
    run: () =>
      Promise.all(
        sessions.map(async (session, request) => {
          await setTimeout((request * RAMP_MS) / sessions.length);
          return timeStream(session, request, load.count);
        }),
      ),
  };
}

/** A delay counts from when the token was due, so holding the producer back does not hide it. */
function delays(arrivals: Float64Array[], starts: Float64Array, intervalMs: number) {
  const streams = arrivals.map((times, request) =>
    Array.from(times, (time, index) => time - (starts[request] as number) - index * intervalMs),
  );
  const all = streams.flat();
  return {
    greatest: quantile(all, 1),
    p99: quantile(all, 0.99),
    first: median(streams.map(([first = 0]) => first)),
  };
}

function paced(sessions: number, perSecond: number, targets: Omit<Target, "subject">[]): Workload {
  return {
    name: `paced-${sessions}`,
    title: `${sessions} sessions at ${perSecond} tokens/s each`,
    metrics: {
      cpu: { label: "server CPU", unit: "µs/token" },
      greatest: { label: "greatest delay", unit: "ms" },
      p99: { label: "p99 delay", unit: "ms" },
      first: { label: "first token's delay", unit: "ms" },
    },
    rounds: 5,
    warmUps: 3,
    targets: targets.map((target) => ({ subject: "towline-duplex", ...target })),
    contenders: EVERY_PEER.map((name) => ({
      name,
      onRequest: !MAIN_PEERS.includes(name),
      async start(stage) {
        const count = stage.size(1.2, 0.1) * perSecond;
        const load = { sessions: stage.size(sessions, 5), count, intervalMs: 1000 / perSecond };
        const agent = await stage.spawn(import.meta.url, server, [name, stage.settings.tls, load]);
        const editor = await stage.spawn(import.meta.url, client, [name, await agent.url(), load]);
        return async () => {
          const before = await agent.cpu();
          const arrivals = await editor.run();
          const { user, system } = await agent.cpu(before);
          const cpu = (user + system) / (load.sessions * count);
          return { cpu, ...delays(arrivals, await agent.starts(), load.intervalMs) };
        };
      },
    })),
  };
}

export const pacedWide = paced(500, 50, [
  { metric: "cpu", versus: ["times", "connect-node"], bound: ["at most", 0.5] },
  { metric: "cpu", versus: ["times", "socket.io"], bound: ["at most", 1] },
]);

export const pacedFast = paced(100, 250, [
  { metric: "cpu", versus: ["times", "socket.io"], bound: ["at most", 0.5] },
  { metric: "greatest", bound: ["at most", 16] },
  // Socket.IO never holds a token back, and no timer can hold one for less than a millisecond.
  { metric: "first", versus: ["later", "socket.io"], bound: ["at most", 1] },
]);

import { openPath } from "../harness/path.js";
import { now, pacedTokens, timeStream } from "../harness/streams.js";
import type { Target, Workload } from "../harness/workload.js";
import { CARRIERS, loadPeer, type PeerName } from "../peers/catalog.js";
import type { Tls } from "../peers/peer.js";

const PACE = { count: 400, intervalMs: 1 };
const TOKENS_BEFORE = 50;

export async function server(peer: PeerName, tls: Tls | undefined) {
  let start = 0;
  const respond = (request: number) => {
    start = now();
    return pacedTokens(request, { ...PACE, start });
  };
  const url = await (await loadPeer(peer)).serve({ respond }, tls);
  return { url: () => url, start: () => start };
}

export async function client(name: PeerName, url: string) {
  const peer = await loadPeer(name);
  let arrivals: Promise<Float64Array>;
  return {
    /** Resolves once tokens are flowing. */
    async stream() {
      const session = await peer.connect(url);
      await new Promise<void>((flowing, reject) => {
        const onCount = (count: number) => count === TOKENS_BEFORE && flowing();
        arrivals = timeStream(session, 0, PACE.count, onCount).finally(() => session.close());
        arrivals.catch(reject);
      });
    },
    arrivals: () => arrivals,
  };
}

/** Tokens that were already past the relay still arrive, so only one that was made after the reset counts. */
function continuedAt(arrivals: Float64Array, start: number, resetAt: number): number {
  const arrival = arrivals[Math.ceil((resetAt - start) / PACE.intervalMs)];
  if (arrival === undefined) throw new Error("the stream was over before the reset");
  return arrival;
}

function afterReset(name: string, roundTripMs: number): Workload {
  const far = roundTripMs > 0;
  return {
    name,
    title: `From a TCP reset of every connection to the stream's next token, with ${roundTripMs} ms of round trip added`,
    metrics: {
      time: { label: "time to continue", unit: "ms" },
      ...(far && { trips: { label: "the same", unit: "round trips" } }),
    },
    rounds: 3,
    staggerMs: 300,
    targets: CARRIERS.flatMap((subject): Target[] => [
      { subject, metric: "time", bound: ["at most", 3 * roundTripMs + 50] },
      ...(far
        ? []
        : [{ subject, metric: "time", versus: ["sooner", "socket.io"], bound: ["at least", 10] } as const]),
    ]),
    contenders: ["socket.io" as const, ...CARRIERS, "towline" as const].map((peer) => ({
      name: peer,
      async start(stage) {
        const agent = await stage.spawn(import.meta.url, server, [peer, stage.settings.tls]);
        const path = await openPath(await agent.url(), { roundTripMs });
        stage.defer(path.close);
        const editor = await stage.spawn(import.meta.url, client, [peer, path.url]);
        return async () => {
          await editor.stream();
          const resetAt = now();
          path.reset();
          const time = continuedAt(await editor.arrivals(), await agent.start(), resetAt) - resetAt;
          return { time, ...(far && { trips: time / roundTripMs }) };
        };
      },
    })),
  };
}

export const reset = afterReset("reset", 0);
export const resetFar = afterReset("reset-far", 50);

import { openPath } from "../harness/path.js";
import { now, pacedTokens } from "../harness/streams.js";
import { TokenCheck } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";
import { CARRIERS, loadPeer, type PeerName } from "../peers/catalog.js";
import type { Tls } from "../peers/peer.js";

const SUBJECTS = [...CARRIERS, "towline"] as const;
const TOKENS_BEFORE = 10;

export async function server(peer: PeerName, tls: Tls | undefined) {
  const url = await (await loadPeer(peer)).serve(
    { respond: (request, { signal }) => pacedTokens(request, { count: 3000, intervalMs: 20, signal }) },
    tls,
  );
  return { url: () => url };
}

export async function client(name: PeerName) {
  const peer = await loadPeer(name);
  let noticed: Promise<number>;
  return {
    /** Resolves once tokens are flowing. */
    async stream(url: string) {
      let onLost!: () => void;
      const lost = new Promise<number>((resolve) => (onLost = () => resolve(now())));
      const session = await peer.connect(url, { onLost });
      const check = new TokenCheck(0);
      await new Promise<void>((flowing, reject) => {
        const stream = session.request(0, (token) => {
          check.take(token);
          if (check.count === TOKENS_BEFORE) flowing();
        });
        const ended = stream.then(() => Promise.reject(new Error("the stream ended")));
        noticed = Promise.race([lost, ended]).finally(() => void session.close());
        noticed.catch(reject);
      });
    },
    noticedAt: () => noticed,
  };
}

export const blackHole: Workload = {
  name: "black-hole",
  title: "From the moment that the path drops everything in mid-stream until the client's state says so",
  metrics: { time: { label: "time to notice", unit: "ms" } },
  rounds: 3,
  warmUps: 0,
  staggerMs: 100,
  targets: SUBJECTS.map((subject) => ({ subject, metric: "time", bound: ["at most", 5000] })),
  contenders: SUBJECTS.map((name) => ({
    name,
    async start(stage) {
      const agent = await stage.spawn(import.meta.url, server, [name, stage.settings.tls]);
      const editor = await stage.spawn(import.meta.url, client, [name]);
      return async () => {
        const path = await openPath(await agent.url(), { roundTripMs: 0 });
        stage.defer(path.close);
        await editor.stream(path.url);
        const silencedAt = now();
        path.silence();
        const time = (await editor.noticedAt()) - silencedAt;
        if (time < 0) throw new Error("the client lost the server before the path fell silent");
        return { time };
      };
    },
  })),
};

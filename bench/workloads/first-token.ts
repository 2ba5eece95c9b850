import { findNetwork, networks } from "../../conformance/networks/catalog.js";
import { MissingProgramError, type Network, type Trait } from "../../conformance/networks/network.js";
import { openPath } from "../harness/path.js";
import type { Stage } from "../harness/stage.js";
import { now, pacedTokens } from "../harness/streams.js";
import { TokenCheck } from "../harness/tokens.js";
import { Skipped, type Workload } from "../harness/workload.js";
import { loadPeer } from "../peers/catalog.js";

const ROUND_TRIP_MS = 50;
const TRAITS: readonly (Trait | undefined)[] = [
  "buffering",
  "upload_buffering",
  "compression",
  "no_http2",
  "http2_stalls",
];
const HINDERED = networks.filter(({ trait }) => TRAITS.includes(trait));

export async function server() {
  // The stream goes on, or its end would release what a buffer holds.
  const url = await (await loadPeer("towline")).serve({
    respond: (request, { signal }) => pacedTokens(request, { count: 1000, intervalMs: 20, signal }),
  });
  return { url: () => url };
}

export async function client() {
  const peer = await loadPeer("towline");
  return {
    async run(url: string, ca: string | undefined) {
      const start = now();
      const session = await peer.connect(url, { ca });
      const check = new TokenCheck(0);
      try {
        return await new Promise<number>((resolve, reject) => {
          const onToken = (token: string): void => {
            check.take(token);
            resolve(now() - start);
          };
          session.request(0, onToken).then(() => reject(new Error("the stream had no token")), reject);
        });
      } finally {
        await session.close();
      }
    },
  };
}

/** Starts a network, with the distance between it and the client. */
async function behind(
  stage: Stage,
  network: Network,
  upstream: URL,
): Promise<[url: string, ca: string | undefined]> {
  const running = await network.start({ upstream }).catch((error: unknown) => {
    throw error instanceof MissingProgramError ? new Skipped(error.message) : error;
  });
  stage.defer(() => running.close());
  const path = await openPath(running.url, { roundTripMs: ROUND_TRIP_MS });
  stage.defer(path.close);
  return [path.url, running.ca];
}

/** One pair of processes serves every network. A run on each clean path warms it up. */
async function control(stage: Stage) {
  const upstream = new URL(await (await stage.spawn(import.meta.url, server, [])).url());
  const editor = await stage.spawn(import.meta.url, client, []);
  const warmed = async (name: string) => {
    const path = await behind(stage, findNetwork(name) as Network, upstream);
    await editor.run(...path);
    return path;
  };
  return { upstream, editor, plain: await warmed("direct"), secure: await warmed("private-ca") };
}

export const firstToken: Workload = {
  name: "first-token",
  title: `From connect() to the first token of a completion, behind each network, at a ${ROUND_TRIP_MS} ms round trip`,
  metrics: {
    later: { label: "later than on a clean path", unit: "ms" },
    hindered: { label: "behind the network", unit: "ms" },
    clean: { label: "on a clean path", unit: "ms" },
  },
  rounds: 3,
  warmUps: 0,
  targets: HINDERED.map(({ name }) => ({
    subject: name,
    metric: "later",
    bound: ["at most", 100 + 2 * ROUND_TRIP_MS],
  })),
  contenders: HINDERED.map((network) => ({
    name: network.name,
    peer: "towline",
    async start(stage) {
      const { upstream, editor, plain, secure } = await stage.share(control);
      const [url, ca] = await behind(stage, network, upstream);
      return async () => {
        const clean = await editor.run(...(url.startsWith("https:") ? secure : plain));
        const hindered = await editor.run(url, ca);
        return { later: hindered - clean, hindered, clean };
      };
    },
  })),
};

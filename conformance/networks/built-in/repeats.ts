import { collect } from "../pieces/bodies.js";
import { defineNetwork, HTTP1_CARRIERS } from "../pieces/define-network.js";
import { when } from "../pieces/hooks.js";
import type { Hook, RelayRequest } from "../pieces/http-message.js";
import { http1Path } from "../pieces/paths.js";
import { occasionally, within } from "../pieces/schedules.js";
import type { Site } from "../pieces/site.js";

const OVERTAKE_WAIT_MS = 300;
/** How long the server has to answer a request that no client waits for. */
const UNWANTED_REPLY_MS = 1000;

/** A request that can be sent more than once. */
async function copyOf(request: RelayRequest): Promise<RelayRequest> {
  return { ...request, body: [await collect(request.body)] };
}

const sendTwice: Hook = async (request, forward) => {
  const copy = await copyOf(request);
  await forward(copy);
  return forward(copy);
};

function replaying(site: Site): Hook {
  const due = occasionally(site);
  let replay: (() => void) | undefined;
  return async (request, forward) => {
    const strikes = due();
    const copy = await copyOf(request);
    if (strikes && replay) {
      replay();
      replay = undefined;
    } else {
      replay ??= () => void forward({ ...copy, signal: AbortSignal.timeout(UNWANTED_REPLY_MS) });
    }
    return forward(copy);
  };
}

function overtaking(site: Site): Hook {
  const due = occasionally(site);
  const held: (() => void)[] = [];
  return async (request, forward) => {
    if (due()) {
      const overtaken = new Promise<void>((resolve) => held.push(resolve));
      const copy = await copyOf(request);
      await within(OVERTAKE_WAIT_MS, overtaken);
      // It is delivered even if the client has given up on it, as a delayed packet would be.
      return forward({
        ...copy,
        signal: request.signal.aborted ? AbortSignal.timeout(UNWANTED_REPLY_MS) : request.signal,
      });
    }
    const earlier = held.splice(0);
    const reply = await forward(request);
    for (const release of earlier) {
      release();
    }
    return reply;
  };
}

export const repeatNetworks = [
  defineNetwork({
    name: "duplicate",
    description: "HTTP/1.1 only; now and then discards the server's reply and sends the request again",
    carriers: HTTP1_CARRIERS,
    trait: "repeats",
    build: (site) => http1Path(site, when(occasionally(site), sendTwice)),
  }),
  defineNetwork({
    name: "replay",
    description: "HTTP/1.1 only; now and then sends an old request again, after later ones, as a scanner may",
    carriers: HTTP1_CARRIERS,
    trait: "repeats",
    build: (site) => http1Path(site, replaying(site)),
  }),
  defineNetwork({
    name: "overtake",
    description: "HTTP/1.1 only; now and then holds a request until the next is answered, or for 300 ms",
    carriers: HTTP1_CARRIERS,
    trait: "reordering",
    build: (site) => http1Path(site, overtaking(site)),
  }),
];

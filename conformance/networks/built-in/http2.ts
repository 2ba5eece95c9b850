import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS } from "../pieces/define-network.js";
import { onReplyBody, when } from "../pieces/hooks.js";
import { type Body, page } from "../pieces/http-message.js";
import { httpPath, tlsPath } from "../pieces/paths.js";
import { byteBudgets } from "../pieces/schedules.js";
import type { Site } from "../pieces/site.js";

const GOAWAY_AFTER_MS = 500;
const GOAWAY_GRACE_MS = 500;

function refusingHttp2(status: number, title: string) {
  return defineNetwork({
    name: `http2-${status}`,
    description: `Agrees to h2, then answers each HTTP/2 request with ${status}`,
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    build: (site) =>
      tlsPath(site, {
        relay: {
          hook: when(
            ({ httpVersion }) => httpVersion === "2",
            async () => page(status, title),
          ),
        },
      }),
  });
}

async function* resetAfter(site: Site, budget: number, body: Body): AsyncIterable<Buffer> {
  let left = budget;
  for await (const chunk of body) {
    yield chunk.subarray(0, left);
    left -= chunk.length;
    if (left < 0) {
      site.faultCount++;
      throw new Error("the stream's budget is spent");
    }
  }
}

export const http2Networks = [
  defineNetwork({
    name: "no-alpn",
    description: "TLS that ignores ALPN, with HTTP/1.1 behind it",
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    build: (site) => tlsPath(site, { tls: { ALPNProtocols: undefined }, relay: { http2: false } }),
  }),
  defineNetwork({
    name: "alpn-http1",
    description: "TLS that offers only http/1.1, and sends an alert to a client that offers only h2",
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    build: (site) => tlsPath(site, { tls: { ALPNProtocols: ["http/1.1"] }, relay: { http2: false } }),
  }),
  refusingHttp2(464, "Incompatible Protocol"),
  refusingHttp2(505, "HTTP Version Not Supported"),
  defineNetwork({
    name: "http2-stall",
    description: "Agrees to h2, then passes nothing on that connection",
    carriers: HTTP1_CARRIERS,
    trait: "http2_stalls",
    build: (site) => tlsPath(site, { swallow: (socket) => socket.alpnProtocol === "h2" }),
  }),
  defineNetwork({
    name: "http2-goaway",
    description:
      "Sends GOAWAY with NO_ERROR on each HTTP/2 connection after 500 ms, and closes it 500 ms later",
    carriers: EVERY_CARRIER,
    trait: "http2_goaway",
    build: (site) =>
      httpPath(site, {
        onSession(session) {
          const warn = setTimeout(() => {
            site.faultCount++;
            session.close();
          }, GOAWAY_AFTER_MS);
          const end = setTimeout(() => session.destroy(), GOAWAY_AFTER_MS + GOAWAY_GRACE_MS);
          session.once("close", () => [warn, end].forEach(clearTimeout));
        },
      }),
  }),
  defineNetwork({
    name: "http2-reset",
    description: "Sends RST_STREAM after a seeded number of bytes of each HTTP/2 reply; the connection lives",
    carriers: EVERY_CARRIER,
    trait: "resets",
    build(site) {
      const nextBudget = byteBudgets(site, 256, 2048);
      const cut = onReplyBody((body) => resetAfter(site, nextBudget(), body));
      return httpPath(site, { hook: when(({ httpVersion }) => httpVersion === "2", cut) });
    },
  }),
  defineNetwork({
    name: "http2-one-stream",
    description: "Allows one stream at a time on each HTTP/2 connection",
    carriers: EVERY_CARRIER,
    trait: "connection_limit",
    build: (site) => httpPath(site, { http2Settings: { maxConcurrentStreams: 1 } }),
  }),
];

import { collect } from "../pieces/bodies.js";
import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS, POLL_ONLY } from "../pieces/define-network.js";
import type { Hook } from "../pieces/http-message.js";
import { http1Path, httpPath, tcpPath } from "../pieces/paths.js";
import { byteBudgets } from "../pieces/schedules.js";
import { afterBytes } from "../pieces/tcp-relay.js";

/** Holds a reply, headers included, until it has ended. */
export const holdWholeReply: Hook = async (request, forward) => {
  const reply = await forward(request);
  return { ...reply, body: [await collect(reply.body)] };
};

export const basicNetworks = [
  defineNetwork({
    name: "direct",
    description: "Passes everything, unchanged",
    carriers: EVERY_CARRIER,
    trait: "clear",
    async build(site) {
      const { upstream, upstreamCa, port } = site.options;
      return port === undefined ? { url: site.urlAt(upstream.origin), ca: upstreamCa } : tcpPath(site);
    },
  }),
  defineNetwork({
    name: "cut",
    description: "Resets each connection after a seeded number of bytes, most within a few KiB",
    carriers: EVERY_CARRIER,
    trait: "resets",
    build(site) {
      const nextBudget = byteBudgets(site, 1024, 6144);
      return tcpPath(site, (link) =>
        afterBytes(nextBudget(), () => {
          site.faultCount++;
          link.reset();
        }),
      );
    },
  }),
  defineNetwork({
    name: "buffer",
    description: "Releases a reply only when it ends",
    carriers: POLL_ONLY,
    trait: "buffering",
    build: (site) => httpPath(site, { hook: holdWholeReply }),
  }),
  defineNetwork({
    name: "no-http2",
    description: "Speaks only HTTP/1.1, without TLS",
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    build: (site) => http1Path(site),
  }),
];

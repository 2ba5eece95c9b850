import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS, POLL_ONLY } from "../pieces/define-network.js";
import { holdWholeReply } from "../pieces/hooks.js";
import { http1Path, httpPath, strikingPath, tcpPath } from "../pieces/paths.js";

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
    build: (site) => strikingPath(site, [1024, 6144], (link) => link.reset()),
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

import type { Entrance } from "./define-network.js";
import { afterBytes } from "./filters.js";
import type { Hook } from "./http-message.js";
import { type HttpRelayOptions, httpRelay } from "./http-relay.js";
import { byteBudgets } from "./schedules.js";
import { LOOPBACK, type Site } from "./site.js";
import { type Link, onLoopback, type Shape, tcpRelay } from "./tcp-relay.js";
import { type TlsFrontOptions, tlsFront } from "./tls-front.js";
import { addressOf } from "./upstream-client.js";

/**
 * A path that acts on connections. A plain local upstream gets the client's very bytes, and so meets each
 * fault itself. Any other needs its own name in TLS and in `Host`, so an HTTP relay stands before it.
 */
export async function tcpPath(site: Site, shape?: Shape): Promise<Entrance> {
  const { upstream } = site.options;
  const local = upstream.protocol === "http:" && ["localhost", LOOPBACK, "[::1]"].includes(upstream.hostname);
  const target = local ? addressOf(upstream) : onLoopback(await site.listen(httpRelay(site)));
  const port = await site.expose(tcpRelay(site, target, shape));
  return { url: site.urlAt(`http://${LOOPBACK}:${port}`) };
}

/** A path that does `strike` to each connection after a seeded number of bytes, as `byteBudgets` deals them. */
export function strikingPath(
  site: Site,
  bytes: [min: number, max: number],
  strike: (link: Link) => void,
): Promise<Entrance> {
  const nextBudget = byteBudgets(site, ...bytes);
  return tcpPath(site, (link) =>
    afterBytes(nextBudget(), () => {
      site.faultCount++;
      strike(link);
    }),
  );
}

/** A path that acts on requests and replies. */
export async function httpPath(site: Site, options: HttpRelayOptions): Promise<Entrance> {
  const port = await site.expose(httpRelay(site, options));
  return { url: site.urlAt(`http://${LOOPBACK}:${port}`) };
}

/** For faults that strike single requests. With HTTP/2, one long stream would pass them all by. */
export function http1Path(site: Site, hook?: Hook): Promise<Entrance> {
  return httpPath(site, { http2: false, hook });
}

/** A path that ends the client's TLS. */
export async function tlsPath(site: Site, options?: TlsFrontOptions): Promise<Entrance> {
  const { server, ca } = await tlsFront(site, options);
  return { url: site.urlAt(`https://${LOOPBACK}:${await site.expose(server)}`), ca };
}

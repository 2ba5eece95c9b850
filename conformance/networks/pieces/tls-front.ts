import { createServer, type Server, type TLSSocket, type TlsOptions } from "node:tls";
import { type CertificateOptions, makeCredentials } from "./certificates.js";
import { type HttpRelayOptions, httpRelay } from "./http-relay.js";
import { LOOPBACK, type Site } from "./site.js";
import { onLoopback, relayTo } from "./tcp-relay.js";

/** The upstream's name behind a forward proxy. No resolver knows it (RFC 6761), so only the proxy can. */
export const HIDDEN_NAME = "origin.towline.invalid";

export interface TlsFrontOptions {
  readonly certificate?: Partial<CertificateOptions>;
  readonly tls?: TlsOptions;
  readonly relay?: HttpRelayOptions;
  /** Picks connections that complete the handshake and then carry nothing. */
  readonly swallow?: (socket: TLSSocket) => boolean;
}

export interface TlsFront {
  /** Not yet listening. */
  readonly server: Server;
  readonly ca: string;
}

/** Makes the upstream an HTTPS origin, with a throwaway root. By default it offers h2 and HTTP/1.1. */
export async function tlsFront(site: Site, options: TlsFrontOptions = {}): Promise<TlsFront> {
  const names = ["localhost", LOOPBACK, HIDDEN_NAME];
  const { ca, cert, key } = await makeCredentials({ names, ...options.certificate });
  const relay = onLoopback(await site.listen(httpRelay(site, options.relay)));
  const settings = { cert, key, ALPNProtocols: ["h2", "http/1.1"], noDelay: true, ...options.tls };
  const server = createServer(settings, (socket) => {
    site.own(socket);
    if (options.swallow?.(socket)) {
      socket.resume();
    } else {
      relayTo(site, socket, relay);
    }
  });
  return { server, ca };
}

import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import type { SecureContextOptions } from "node:tls";
import type { Site } from "./site.js";
import { type Address, relayTo } from "./tcp-relay.js";

export interface ConnectProxyOptions {
  /** The one `host:port` that it knows. It is no open proxy: any other gets 403. */
  readonly authority: string;
  /** Where that leads. Without it, every tunnel is refused. */
  readonly target?: Address;
  /** What it offers in a 407. Without any, it asks for no credentials. */
  readonly challenges?: readonly string[];
  /** The `user:password` that it accepts with Basic. */
  readonly password?: string;
  /** Makes the proxy itself speak TLS. */
  readonly tls?: SecureContextOptions;
}

/** A forward proxy that makes tunnels and does nothing else. */
export function connectProxy(site: Site, options: ConnectProxyOptions): http.Server {
  const { authority, target, challenges = [], password } = options;
  const server = options.tls ? https.createServer(options.tls) : http.createServer();
  server.on("request", (_request, response) => response.writeHead(405, { allow: "CONNECT" }).end());
  server.on("connect", (request, socket: Socket, early: Buffer) => {
    site.own(socket);
    const offered = /^basic +(\S+)$/i.exec(request.headers["proxy-authorization"] ?? "")?.[1];
    const known = offered !== undefined && Buffer.from(offered, "base64").toString() === password;
    if (challenges.length > 0 && !known) {
      refuse(
        socket,
        407,
        challenges.map((challenge) => `Proxy-Authenticate: ${challenge}`),
      );
    } else if (!target || request.url !== authority) {
      refuse(socket, 403, []);
    } else {
      socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
      socket.unshift(early);
      relayTo(site, socket, target);
    }
  });
  return server;
}

function refuse(socket: Socket, status: number, fields: readonly string[]): void {
  const html = `<html><h1>${http.STATUS_CODES[status]}</h1></html>\n`;
  const head = [
    `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}`,
    ...fields,
    "Content-Type: text/html",
    `Content-Length: ${html.length}`,
    "Connection: close",
  ];
  socket.resume().end(`${head.join("\r\n")}\r\n\r\n${html}`);
}

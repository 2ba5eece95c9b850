import http from "node:http";
import https from "node:https";
import net from "node:net";
import { pipeline } from "node:stream";
import { portOf } from "./connections.js";

export interface Tunnel {
  /** A loopback port on which each connection leads to the origin. */
  readonly port: number;
  close(): void;
}

/** Puts a forward proxy behind a plain port, since connect-node's transports cannot send CONNECT. */
export async function openTunnel(proxy: URL, origin: URL, ca: string | undefined): Promise<Tunnel> {
  const sockets = new Set<net.Socket>();
  const credentials = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const path = `${origin.hostname}:${portOf(origin)}`;
  const headers = {
    host: path,
    ...(proxy.username && { "proxy-authorization": `Basic ${Buffer.from(credentials).toString("base64")}` }),
  };
  // Node would otherwise check the proxy's certificate against the Host header.
  const servername = net.isIP(proxy.hostname) ? "" : proxy.hostname;
  const server = net.createServer({ noDelay: true }, (inner) => {
    const request = (proxy.protocol === "https:" ? https : http)
      .request(proxy.origin, { method: "CONNECT", path, headers, ca, servername, agent: false })
      .on("error", () => inner.destroy())
      .on("connect", (reply, outer) => {
        if (reply.statusCode === 200) {
          pipeline(inner, outer.setNoDelay(), inner, () => outer.destroy());
        } else {
          outer.destroy();
          inner.destroy();
        }
      })
      .end();
    sockets.add(inner);
    inner.on("error", () => {});
    inner.on("close", () => {
      sockets.delete(inner);
      request.destroy();
    });
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    port: (server.address() as net.AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) {
        socket.destroy();
      }
    },
  };
}

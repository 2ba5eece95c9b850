import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttp1Server } from "node:http";
import { createServer as createHttp2Server, createSecureServer, type ServerHttp2Session } from "node:http2";
import { type AddressInfo, isIPv6, type Server, type Socket } from "node:net";
import { createSecureContext, type SecureContextOptions, Server as TlsServer } from "node:tls";
import { HTTP2_WINDOW_BYTES } from "../carriers/duplex/envelope.js";
import { messageOf, TowlineError } from "../session/errors.js";
import type { RequestHandler } from "./handler.js";

export interface TlsOptions {
  /** The certificate chain, as PEM. */
  readonly cert: string | Buffer;
  /** The private key, as PEM. */
  readonly key: string | Buffer;
}

export interface ListenOptions {
  /** The default is 127.0.0.1. */
  readonly host?: string;
  /** The default is 0, which picks a free port. */
  readonly port?: number;
  readonly tls?: TlsOptions;
}

export interface Listener {
  readonly url: string;
  /** Does nothing on a port without TLS. */
  setTls(tls: TlsOptions): void;
  /** Stops listening and drops every connection. */
  close(): Promise<void>;
}

/** Longer than a client's heartbeat and than the usual proxy's idle limit, so that it is never we who close first. */
const KEEP_ALIVE_MS = 75_000;
/** An HTTP/2 connection has no time-out, and the one that it can be given keeps it in memory after it closes. */
const IDLE_MS = 5 * 60_000;
const FIRST_BYTES_TIMEOUT_MS = 10_000;
const HTTP2_OPTIONS = { settings: { initialWindowSize: HTTP2_WINDOW_BYTES, maxConcurrentStreams: 1000 } };

function widenWindow(session: ServerHttp2Session): void {
  session.setLocalWindowSize(HTTP2_WINDOW_BYTES);
}

/** Checks the pair first, since a server that is given a bad one is left half changed. */
function secureOptions({ cert, key }: TlsOptions): SecureContextOptions {
  const options = { cert, key, minVersion: "TLSv1.2" } as const;
  try {
    if (cert.length === 0 || key.length === 0) throw new Error("one is empty");
    createSecureContext(options);
    // OpenSSL compares the two only if they are of one type.
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
      throw new Error("the key is another's");
  } catch (cause) {
    const message = `the certificate and key have to be a matching pair in PEM (${messageOf(cause)})`;
    throw new TowlineError("invalid_argument", message, { cause });
  }
  return options;
}

function secureServer(handler: RequestHandler, tls: TlsOptions): Server {
  const options = { ...HTTP2_OPTIONS, ...secureOptions(tls), allowHTTP1: true, noDelay: true };
  const server = createSecureServer(options, handler).on("session", widenWindow);
  return Object.assign(server, { keepAliveTimeout: KEEP_ALIVE_MS });
}

/**
 * Serves HTTP/1.1 and HTTP/2 on one port without TLS. Only HTTP/2's preface starts with "PRI". The packages that
 * do this hide the socket from node:http2, which then has to pass every byte through JavaScript.
 */
function plainServer(handler: RequestHandler): Server {
  const http2 = createHttp2Server(HTTP2_OPTIONS, handler).on("session", widenWindow);
  const http1 = createHttp1Server({ keepAliveTimeout: KEEP_ALIVE_MS }, handler);
  const [serveHttp1] = http1.listeners("connection") as [(socket: Socket) => void];
  return http1.removeAllListeners("connection").on("connection", (socket: Socket) => {
    const drop = (): void => void socket.destroy();
    const timer = setTimeout(drop, FIRST_BYTES_TIMEOUT_MS).unref();
    const sniff = (): void => {
      const first = socket.read(3) as Buffer | null;
      if (first?.length !== 3) return;
      clearTimeout(timer);
      socket.off("readable", sniff).off("end", drop).unshift(first);
      if (first.toString("latin1") === "PRI") {
        socket.allowHalfOpen = false;
        http2.emit("connection", socket);
      } else {
        serveHttp1.call(http1, socket);
      }
    };
    socket.on("error", drop).on("end", drop).on("readable", sniff);
  });
}

/** Ends the connections that have moved no byte since the last call, and notes how many the others have. */
function dropIdle(sockets: Map<Socket, number>): void {
  for (const [socket, before] of sockets) {
    const moved = socket.bytesRead + socket.bytesWritten;
    if (moved === before) socket.destroy();
    else sockets.set(socket, moved);
  }
}

/** Serves every carrier on one port. */
export async function listen(handler: RequestHandler, options: ListenOptions): Promise<Listener> {
  const { host = "127.0.0.1", port = 0, tls } = options;
  const server = tls ? secureServer(handler, tls) : plainServer(handler);
  const sockets = new Map<Socket, number>();
  server.on("connection", (socket: Socket) => {
    sockets.set(socket, -1);
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, host), "listening");
  const sweeper = setInterval(dropIdle, IDLE_MS, sockets).unref();
  return {
    url: `${tls ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    setTls(renewed) {
      if (server instanceof TlsServer) server.setSecureContext(secureOptions(renewed));
    },
    async close() {
      clearInterval(sweeper);
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets.keys()) socket.destroy();
      await closed;
    },
  };
}

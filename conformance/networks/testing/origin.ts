import { EventEmitter, on, once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { makeCredentials } from "../pieces/certificates.js";
import { sniff } from "../pieces/http-relay.js";

/** One request, as the origin sees it. */
export interface Visit {
  readonly request: Readable & Pick<http.IncomingMessage, "url" | "headers" | "httpVersionMajor" | "socket">;
  readonly response: Writable & {
    writeHead(status: number, headers?: http.OutgoingHttpHeaders): unknown;
    addTrailers(trailers: http.OutgoingHttpHeaders): void;
  };
}

export interface Origin {
  readonly url: URL;
  readonly ca?: string;
  /** Every request for `/echo` that arrived whole, in order. */
  readonly echoed: { path: string; headers: http.IncomingHttpHeaders; body: string }[];
  /** The next request for a path other than `/echo`, for the test to answer. */
  nextVisit(): Promise<Visit>;
  close(): void;
}

export type OriginKind = "h2c" | "http1" | "https";

/** A plain Node server. It answers any path that ends in `/echo` with the request's body. */
export async function startOrigin(kind: OriginKind = "h2c"): Promise<Origin> {
  const emitter = new EventEmitter();
  const visits = on(emitter, "visit");
  const echoed: Origin["echoed"] = [];
  const handle = (request: Visit["request"], response: Visit["response"]) => {
    request.on("error", () => {});
    if (!request.url?.endsWith("/echo")) {
      emitter.emit("visit", { request, response });
      return;
    }
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      const body = Buffer.concat(chunks);
      echoed.push({ path: request.url ?? "", headers: request.headers, body: body.toString() });
      response.writeHead(200, {
        "content-type": "text/plain",
        "content-length": body.length,
        "x-origin": "1",
      });
      response.end(body);
    });
  };

  const credentials = kind === "https" ? await makeCredentials({ names: ["127.0.0.1"] }) : undefined;
  const http1Server = http.createServer({ keepAliveTimeout: 0 }, handle);
  const http2Server = http2.createServer(handle);
  const bothServer = createServer((socket) =>
    sniff(socket, (isHttp2) => (isHttp2 ? http2Server : http1Server).emit("connection", socket)),
  );
  const plainServer = kind === "http1" ? http1Server : bothServer;
  const server = credentials
    ? http2.createSecureServer({ ...credentials, allowHTTP1: true }, handle)
    : plainServer;
  const sockets: Socket[] = [];
  server.on("connection", (socket: Socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: new URL(`${credentials ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`),
    ca: credentials?.ca,
    echoed,
    nextVisit: async () => (await visits.next()).value[0],
    close() {
      server.close();
      for (const socket of sockets) {
        socket.destroy();
      }
    },
  };
}

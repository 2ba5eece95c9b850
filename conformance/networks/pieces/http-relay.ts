import http from "node:http";
import http2 from "node:http2";
import { createServer, type Server, type Socket } from "node:net";
import { counted, readHttp1, readHttp2, writeBody } from "./bodies.js";
import { endToEnd, type Forward, type Hook, page } from "./http-message.js";
import type { RecordEntry, Site } from "./site.js";
import { UpstreamClient } from "./upstream-client.js";

/** The record keeps the latest requests only, so that a lab can run for days. */
const RECORD_LIMIT = 100_000;

export interface HttpRelayOptions {
  readonly hook?: Hook;
  /** Whether it takes HTTP/2 with prior knowledge beside HTTP/1.1. True unless given. */
  readonly http2?: boolean;
  readonly http2Settings?: http2.Settings;
  readonly onSession?: (session: http2.ServerHttp2Session) => void;
}

/**
 * A reverse proxy without TLS. With no hook it streams both ways and passes on trailers and resets. It
 * speaks to the upstream in the client's version of HTTP where it can.
 */
export function httpRelay(site: Site, options: HttpRelayOptions = {}): Server {
  const upstream = new UpstreamClient(site);
  const hook = options.hook ?? ((request, forward) => forward(request));

  const answerHttp1 = recorded(site, hook, upstream.overHttp1);
  const http1Server = http.createServer({ noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 });
  http1Server.on("request", (request, response) => void serveHttp1(request, response, answerHttp1));
  if (options.http2 === false) {
    return http1Server;
  }

  const http2Server = http2.createServer({ settings: options.http2Settings ?? {} });
  http2Server.on("session", (session) => {
    const closed = new AbortController();
    const answer = recorded(site, hook, upstream.overHttp2(closed.signal));
    session.once("close", () => closed.abort());
    session.on("stream", (stream, headers) => void serveHttp2(stream, headers, answer));
    options.onSession?.(session);
  });
  return createServer({ noDelay: true }, (socket) =>
    sniff(socket, (isHttp2) => (isHttp2 ? http2Server : http1Server).emit("connection", socket)),
  );
}

/** Tells HTTP/2's preface from an HTTP/1.1 method, and leaves the bytes unread. */
export function sniff(socket: Socket, decide: (isHttp2: boolean) => void): void {
  socket.once("readable", () => {
    const start: Buffer | null = socket.read(4);
    if (start === null) {
      sniff(socket, decide);
    } else if (start.length < 4) {
      socket.destroy();
    } else {
      socket.unshift(start);
      decide(start.toString("latin1") === "PRI ");
    }
  });
}

/** Runs the hook around `forward`, and keeps the site's record of what passed. */
function recorded(site: Site, hook: Hook, forward: Forward): Forward {
  return async (request) => {
    const { method, path, httpVersion } = request;
    const entry: RecordEntry = { method, path, httpVersion, requestBytes: 0, responseBytes: 0 };
    if (site.requests.push(entry) > RECORD_LIMIT) {
      site.requests.splice(0, RECORD_LIMIT / 10);
    }
    const note = (status: number, type: unknown) =>
      Object.assign(entry, { status, responseType: typeof type === "string" ? type : undefined });

    const reply = await hook(request, async (passed) => {
      const body = counted(passed.body, (bytes) => {
        entry.requestBytes += bytes;
      });
      const answer = await forward({ ...passed, body }).catch((error: NodeJS.ErrnoException) =>
        page(502, `Bad Gateway (${error.code ?? "no reply"})`),
      );
      note(answer.status, answer.headers["content-type"]);
      return answer;
    });
    note(reply.status, reply.headers["content-type"]);
    const body = counted(reply.body, (bytes) => {
      entry.responseBytes += bytes;
    });
    return { ...reply, body };
  };
}

async function serveHttp1(request: http.IncomingMessage, response: http.ServerResponse, answer: Forward) {
  const done = new AbortController();
  response.once("close", () => {
    done.abort();
    // The rest of an upload that was answered early would block the connection's next request.
    request.on("data", () => {});
  });
  try {
    const reply = await answer({
      method: request.method ?? "GET",
      path: request.url ?? "/",
      httpVersion: "1.1",
      headers: endToEnd(request.headers),
      body: readHttp1(request),
      signal: done.signal,
    });
    response.writeHead(reply.status, reply.headers).flushHeaders();
    await writeBody(reply.body, response, done.signal);
    response.addTrailers(reply.trailers?.() ?? {});
    response.end();
  } catch {
    // What was written before the failure still leaves, so the client sees the reply break where it broke.
    request.socket.destroySoon();
  }
}

async function serveHttp2(
  stream: http2.ServerHttp2Stream,
  headers: http2.IncomingHttpHeaders,
  answer: Forward,
) {
  const done = new AbortController();
  stream.on("error", () => {});
  stream.once("close", () => done.abort());
  try {
    const reply = await answer({
      method: headers[":method"] ?? "GET",
      path: headers[":path"] ?? "/",
      httpVersion: "2",
      headers: endToEnd(headers),
      body: readHttp2(stream),
      signal: done.signal,
    });
    // gRPC may put its status in the headers, and they must then end the stream.
    const endStream = "grpc-status" in reply.headers;
    stream.respond({ ...reply.headers, ":status": reply.status }, { endStream, waitForTrailers: !endStream });
    stream.once("wantTrailers", () => stream.sendTrailers(reply.trailers?.() ?? {}));
    await writeBody(reply.body, stream, done.signal);
    stream.end();
  } catch (cause) {
    // `close(code)` would end the stream cleanly before it resets it.
    stream.destroy(new Error("the relay reset the stream", { cause }));
  }
}

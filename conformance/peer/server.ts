import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { buffer } from "node:stream/consumers";
import { Code as CallCode, ConnectError, type ConnectRouter, type HandlerContext } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { type Batch, BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import {
  type AppendRequest,
  AppendRequestSchema,
  AppendResponseSchema,
  type DuplexRequest,
  EventsRequestSchema,
  type PollRequest,
  type SessionKey,
  SessionService,
} from "../../gen/towline/v1/session_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import { Violation } from "../watch.js";
import { Host, type HostOptions } from "./host.js";
import { oddEvent, unfinishedEvent } from "./odd-events.js";
import { batchOf, decode, encode, SERVICE_PATH, unaryType } from "./wire.js";

type Request = http.IncomingMessage | http2.Http2ServerRequest;
type Response = http.ServerResponse | http2.Http2ServerResponse;

const TLS_HANDSHAKE = 0x16;
export const LOST = batchOf({ close: { code: Code.SESSION_LOST } });

/** The server that a client under test talks to: HTTP/1.1 and HTTP/2 on one port, one session at a time. */
export class PeerServer {
  readonly #listener: net.Server;
  readonly #sockets = new Set<net.Socket>();
  readonly #rpc = connectNodeAdapter({ routes: (router) => this.#routes(router) });
  readonly #plainRpc = connectNodeAdapter({
    routes: (router) => this.#routes(router),
    acceptCompression: [],
  });
  #host: Host | undefined;

  /** With a certificate, the port also speaks TLS. Clear text still works there, so that a downgrade shows. */
  constructor(tls?: { readonly cert: string; readonly key: string }) {
    const tlsServer =
      tls && http2.createSecureServer({ cert: tls.cert, key: tls.key, allowHTTP1: true }, this.#listen);
    const http1Server = http.createServer(this.#listen);
    const http2Server = http2.createServer(this.#listen);
    this.#listener = net.createServer({ noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      socket.on("close", () => this.#sockets.delete(socket)).on("error", () => {});
      // Every request is a POST, so two bytes tell it from the HTTP/2 preface, "PRI", and from a TLS handshake.
      const sniff = () => {
        const head: Buffer | null = socket.read(2);
        if (head) {
          socket.off("readable", sniff).unshift(head);
          const clear = head.toString() === "PR" ? http2Server : http1Server;
          ((head[0] === TLS_HANDSHAKE && tlsServer) || clear).emit("connection", socket);
        }
      };
      socket.on("readable", sniff);
    });
  }

  async listen(): Promise<URL> {
    await new Promise<void>((resolve) => this.#listener.listen(0, "127.0.0.1", resolve));
    return new URL(`http://127.0.0.1:${(this.#listener.address() as net.AddressInfo).port}`);
  }

  /** Makes ready for the next session. Requests for earlier ones are told that they are lost. */
  expect(options: HostOptions): Host {
    this.#host = new Host(options, () => this.#cut());
    return this.#host;
  }

  close(): void {
    this.#listener.close();
    this.#cut();
  }

  #cut(): void {
    for (const socket of this.#sockets) {
      socket.destroy();
    }
  }

  #find(key: SessionKey | undefined, authorization: string | null | undefined): Host | undefined {
    const host = [this.#host, this.#host?.successor].find((one) => one?.owns(key));
    if (host && !bears(authorization, host)) {
      host.options.watch.fail(new Violation("SEC-2", "the token on every request", "a request without it"));
    }
    return host;
  }

  readonly #listen = (request: Request, response: Response): void => {
    this.#handle(request, response).catch(() => response.destroy());
  };

  async #handle(request: Request, response: Response): Promise<void> {
    const host = this.#host;
    const [path] = request.url?.split("?") ?? [];
    if (host?.exposedBy(request.url ?? "")) {
      host.options.watch.fail(new Violation("SEC-7", "no token or secret in a URL", "a URL with one"));
    }
    if (path === `${SERVICE_PATH}Events`) {
      await this.#events(request, response);
    } else if (path === `${SERVICE_PATH}Append` && host && host.blockPages > 0) {
      await this.#blockFrames(request, response, host);
    } else {
      (host?.options.plain ? this.#plainRpc : this.#rpc)(request, response);
    }
  }

  #routes(router: ConnectRouter): void {
    router.service(SessionService, {
      open: (request, { requestHeader }) => {
        const host = this.#host?.successor ?? this.#host;
        if (!host || !bears(requestHeader.get("authorization"), host)) {
          throw new ConnectError("the token is missing or wrong", CallCode.Unauthenticated);
        }
        if (host.ended) {
          throw new ConnectError("the session has been closed", CallCode.Unavailable);
        }
        return host.open(request);
      },
      append: (request, { requestHeader }) => this.#append(request, requestHeader.get("authorization")),
      poll: async (request, context) => ({ batch: (await this.#poll(request, context)) ?? {} }),
      duplex: (requests, { requestHeader }) => this.#duplex(requests, requestHeader.get("authorization")),
    });
  }

  #append({ key, attachment, batch }: AppendRequest, authorization: string | null | undefined) {
    const host = this.#find(key, authorization);
    refuseToken(host);
    host?.receive({ by: "uplink", attachment, batch });
    return { batch: host ? { ack: host.session?.ack } : LOST };
  }

  /** Answers an `Append` that has frames with a page. Signals get through, or the client could never attach again. */
  async #blockFrames(request: Request, response: Response, host: Host): Promise<void> {
    const json = isJson(request);
    const message = decode(AppendRequestSchema, await buffer(request), json);
    const last = message.batch?.frames.at(-1);
    if (!last || host.blockPages === 0) {
      const reply = encode(AppendResponseSchema, this.#append(message, request.headers.authorization), json);
      response.writeHead(200, { "content-type": unaryType(json) }).end(reply);
      return;
    }
    host.options.watch.observe(() => host.blockPages--);
    const page = host.pagesDecode
      ? encode(AppendResponseSchema, { batch: { ack: last.sequence } }, json)
      : Buffer.from("<h1>This site is blocked</h1>");
    response.writeHead(200, { "content-type": "text/html" }).end(page);
  }

  async #poll({ key, attachment, batch }: PollRequest, { requestHeader, signal }: HandlerContext) {
    const host = this.#find(key, requestHeader.get("authorization"));
    if (!host) {
      return LOST;
    }
    if (batch?.frames.length) {
      refuseToken(host);
    }
    const down = host.attach(attachment, "poll") ?? refuse();
    host.polls.push(attachment);
    host.receive({ by: "poll", attachment, batch });
    const reply = await down.mailbox.take(host.session?.terms.timers.pollHoldMs);
    if (host.swallows(down, reply) && !signal.aborted) {
      await once(signal, "abort");
    }
    host.options.watch.observe(() => host.polls.splice(host.polls.indexOf(attachment), 1));
    return reply;
  }

  async *#duplex(requests: AsyncIterable<DuplexRequest>, authorization: string | null) {
    const stream = requests[Symbol.asyncIterator]();
    const first = await stream.next();
    if (!first.done && !(first.value.key && first.value.attachment)) {
      const seen = `one without ${first.value.key ? "attachment" : "key"}`;
      this.#host?.options.watch.fail(new Violation("DUP-2", "key and attachment in the first message", seen));
    }
    const host = first.done ? undefined : this.#find(first.value.key, authorization);
    if (first.done || !host) {
      yield { batch: LOST };
      return;
    }
    const { attachment } = first.value;
    const down = host.attach(attachment, "duplex") ?? refuse();
    const read = async () => {
      for (let next: IteratorResult<DuplexRequest> = first; !next.done; next = await stream.next()) {
        host.receive({ by: next === first ? "start" : "uplink", attachment, batch: next.value.batch });
      }
    };
    const close = () => down.mailbox.close();
    read().then(close, close);
    for await (const batch of down.mailbox) {
      if (!host.swallows(down, batch)) {
        yield { batch };
      }
    }
  }

  async #events(request: Request, response: Response): Promise<void> {
    const json = isJson(request);
    const { key, attachment, batch } = decode(EventsRequestSchema, await buffer(request), json);
    const host = this.#find(key, request.headers.authorization);
    const down = host?.attach(attachment, "sse");
    const mailbox = down?.mailbox;
    if (host && !mailbox) {
      response.writeHead(503, { "content-type": "application/json" }).end('{"code":"unavailable"}');
      return;
    }
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    });
    const body: NodeJS.WritableStream = response;
    body.on("close", () => mailbox?.close()).on("error", () => {});
    host?.receive({ by: "start", attachment, batch });
    const decoy = host?.options.oddEvents ? eventData(LOST, json) : undefined;
    let count = 0;
    for await (const next of mailbox ?? [LOST]) {
      const data = eventData(next, json);
      if (encode(BatchSchema, next, false).length > 0 && !(down && host?.swallows(down, next))) {
        for (const piece of decoy ? oddEvent(data, decoy, count++) : [`data: ${data}\n\n`]) {
          await new Promise((resolve) => body.write(piece, resolve));
        }
      }
    }
    body.end(decoy ? unfinishedEvent(decoy) : "");
  }
}

/** Throws if a check has asked for an upload to be refused. */
function refuseToken(host: Host | undefined): void {
  if (host && host.tokenRefusals > 0) {
    host.options.watch.observe(() => host.tokenRefusals--);
    throw new ConnectError("the token has expired", CallCode.Unauthenticated);
  }
}

function eventData(batch: Batch, json: boolean): string {
  return Buffer.from(encode(BatchSchema, batch, json)).toString(json ? "utf8" : "base64");
}

function bears(authorization: string | null | undefined, host: Host): boolean {
  return authorization?.replace(/^bearer +/i, "") === host.token;
}

function isJson(request: Request): boolean {
  return request.headers["content-type"]?.startsWith("application/json") ?? false;
}

function refuse(): never {
  throw new ConnectError("this carrier is out of order", CallCode.Unavailable);
}

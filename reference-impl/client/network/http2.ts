import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  type IncomingHttpHeaders,
} from "node:http2";
import type { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";
import { HTTP2_WINDOW_BYTES } from "../../carriers/duplex/envelope.js";
import type { HttpListener, HttpRequest, HttpStream } from "../../carriers/http/transport.js";
import { TowlineError } from "../../session/errors.js";
import { connectionLost, decoded, headerReader } from "./body.js";
import type { Cookies } from "./cookies.js";

/** One bidirectional stream on a connection of its own, which ends with it. */
export class Http2Stream implements HttpStream {
  readonly #cookies: Cookies;
  /** Absent once the call is over. */
  #listener: HttpListener | undefined;
  #session: ClientHttp2Session | undefined;
  #socket: Duplex | undefined;
  #stream: ClientHttp2Stream | undefined;
  /** What was written before the connection was made. */
  #early: Uint8Array[];

  constructor(connection: Promise<Duplex>, cookies: Cookies, request: HttpRequest, listener: HttpListener) {
    this.#cookies = cookies;
    this.#listener = listener;
    this.#early = [request.body];
    connection
      .then((socket) => this.#start(socket, request))
      .catch((error: Error) => this.#fail(connectionLost(error)));
  }

  write(bytes: Uint8Array): boolean {
    if (this.#stream) return this.#stream.write(bytes);
    this.#early.push(bytes);
    return false;
  }

  abort(): void {
    this.#listener = undefined;
    this.#session?.destroy();
    this.#socket?.destroy();
  }

  #start(socket: Duplex, { url, headers }: HttpRequest): void {
    this.#socket = socket;
    if (!this.#listener) return void socket.destroy();
    const { alpnProtocol } = socket as TLSSocket;
    if (url.protocol === "https:" && alpnProtocol !== "h2") {
      const chosen = alpnProtocol ? `chose ${alpnProtocol}` : "chose no protocol";
      throw new TowlineError(
        "no_http2",
        `duplex needs HTTP/2, but ALPN ${chosen} in the TLS handshake with ${url.host}`,
      );
    }
    const settings = { initialWindowSize: HTTP2_WINDOW_BYTES, enablePush: false };
    const session = connect(url.origin, { createConnection: () => socket, settings });
    this.#session = session;
    let spokeHttp2 = false;
    const broke = (cause?: NodeJS.ErrnoException): void => {
      const refused = !spokeHttp2 && cause?.code === "ERR_HTTP2_ERROR";
      const message = `duplex needs HTTP/2, but ${url.host} answered in another protocol`;
      this.#fail(refused ? new TowlineError("no_http2", message, { cause }) : connectionLost(cause));
    };
    session.on("error", broke);
    session.on("goaway", () =>
      this.#fail(new TowlineError("connection_retired", "the connection was retired by GOAWAY")),
    );
    session.once("remoteSettings", () => {
      spokeHttp2 = true;
      if (!session.destroyed) session.setLocalWindowSize(HTTP2_WINDOW_BYTES);
    });
    const stream = session.request({
      ...this.#cookies.addTo(headers),
      ":method": "POST",
      ":path": url.pathname + url.search,
    });
    stream.on("error", broke).on("drain", () => this.#listener?.drain?.());
    stream.on("response", (head) => this.#read(stream, head));
    // A stream that ends without a reply says `close` and nothing else.
    stream.on("close", () => setImmediate(broke));
    this.#stream = stream;
    for (const bytes of this.#early.splice(0)) stream.write(bytes);
    this.#listener.drain?.();
  }

  #read(stream: ClientHttp2Stream, head: IncomingHttpHeaders): void {
    let trailers: IncomingHttpHeaders = {};
    this.#cookies.store(head["set-cookie"]);
    this.#listener?.head(Number(head[":status"]), headerReader(head));
    stream.on("trailers", (received) => {
      trailers = received;
    });
    decoded(stream, head)
      .on("error", (error) => this.#fail(connectionLost(error)))
      .on("data", (bytes: Uint8Array) => this.#listener?.data(bytes))
      .on("end", () => {
        const listener = this.#listener;
        this.abort();
        listener?.end(headerReader(trailers));
      });
  }

  #fail(error: TowlineError): void {
    const listener = this.#listener;
    this.abort();
    listener?.fail(error);
  }
}

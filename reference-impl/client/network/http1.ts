import { Agent, type ClientRequest, request as httpRequest } from "node:http";
import type { Duplex, Readable } from "node:stream";
import type { HttpCall, HttpListener, HttpRequest } from "../../carriers/http/transport.js";
import type { TowlineError } from "../../session/errors.js";
import { connectionLost, decoded, headerReader } from "./body.js";
import type { Connector } from "./connector.js";
import type { Cookies } from "./cookies.js";
import { Spares } from "./spares.js";
import { proxyChallenge, proxyHeaders } from "./tunnel.js";

/** Longer than a heartbeat, so that a session's uplink stays warm. */
const IDLE_MS = 30_000;
/** Gateways that set cookies for single sign-on pass Node's default of 16 KiB. */
const MAX_HEADER_BYTES = 64 * 1024;

/** Node's pool calls these on every connection, and a stream from the host's `dial` need not have them. */
function asSocket(stream: Duplex): Duplex {
  for (const name of ["setTimeout", "setKeepAlive", "ref", "unref"])
    if (!(name in stream)) Object.assign(stream, { [name]: () => stream });
  return stream;
}

function pool(connect: () => Promise<Duplex>): Agent {
  const createConnection = (
    _options: unknown,
    done: (error: Error | null, socket?: Duplex) => void,
  ): void => {
    connect().then((socket) => done(null, asSocket(socket)), done);
  };
  return Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), { createConnection });
}

/** POSTs over a pool of HTTP/1.1 connections, which every path carries. */
export class Http1 {
  readonly #connector: Connector;
  readonly #cookies: Cookies;
  readonly #spares: Spares;
  #agent: Agent;
  /** Whether requests go to the proxy itself, as they may for an `http:` server where CONNECT is not allowed. */
  #forwarding = false;

  constructor(connector: Connector, cookies: Cookies) {
    this.#connector = connector;
    this.#cookies = cookies;
    this.#spares = new Spares(() => connector.connect(["http/1.1"]));
    this.#agent = pool(() => this.#spares.take());
  }

  post(message: HttpRequest, listener: HttpListener): HttpCall {
    let current: ClientRequest | undefined;
    let body: Readable | undefined;
    const abort = (): void => {
      const request = current;
      current = undefined;
      request?.destroy();
      body?.destroy();
    };
    const send = (): void => {
      const forwarded = this.#forwarding;
      const request = this.#request(message);
      current = request;
      const fail = (error: TowlineError): void => {
        if (current !== request) return;
        abort();
        if (!forwarded && this.#startForwarding(error)) send();
        else listener.fail(error);
      };
      request.on("error", (error) => fail(connectionLost(error)));
      request.on("response", (response) => {
        response.on("error", (error) => fail(connectionLost(error)));
        this.#cookies.store(response.headers["set-cookie"]);
        const { route, password } = this.#connector;
        if (response.statusCode === 407 && route.proxy) {
          const refusal = proxyChallenge(route.proxy, response);
          password?.failed(refusal);
          return fail(refusal);
        }
        if (forwarded) password?.accepted();
        listener.head(response.statusCode ?? 0, headerReader(response.headers));
        if (current !== request) return;
        body = decoded(response, response.headers).on("error", (error) => fail(connectionLost(error)));
        body.on("data", (bytes: Uint8Array) => current === request && listener.data(bytes));
        body.on("end", () => {
          if (current !== request) return;
          current = undefined;
          body = undefined;
          listener.end(headerReader(response.trailers));
        });
      });
      request.end(message.body);
    };
    send();
    return { abort };
  }

  expect(count: number): void {
    if (!this.#forwarding) this.#spares.fill(count - this.#idle.length);
  }

  dropIdle(): void {
    for (const socket of this.#idle) socket.destroy();
    this.#spares.clear();
  }

  get #idle(): Duplex[] {
    const pooled = Object.values(this.#agent.freeSockets).flatMap((sockets) => sockets ?? []);
    return pooled.filter(({ destroyed }) => !destroyed);
  }

  #request({ url, headers: own, body }: HttpRequest): ClientRequest {
    const { proxy } = this.#connector.route;
    const headers = this.#cookies.addTo(own);
    Object.assign(headers, { host: url.host, "content-length": body.length, "accept-encoding": "identity" });
    if (this.#forwarding && proxy) Object.assign(headers, proxyHeaders(proxy));
    const path = (this.#forwarding ? url.origin : "") + url.pathname + url.search;
    return httpRequest({
      method: "POST",
      agent: this.#agent,
      path,
      headers,
      maxHeaderSize: MAX_HEADER_BYTES,
    });
  }

  /** Whether `error` is a refused tunnel that plain forwarding may get around. If so, switches to that. */
  #startForwarding(error: TowlineError): boolean {
    const { proxy } = this.#connector.route;
    if (error.code !== "proxy_refused" || this.#connector.secure || !proxy?.scheme.startsWith("http"))
      return false;
    if (!this.#forwarding) this.#agent = pool(() => this.#connector.connectToProxy(proxy));
    this.#forwarding = true;
    return true;
  }
}

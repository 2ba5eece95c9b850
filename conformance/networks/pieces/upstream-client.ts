import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { connect, isIP, type Socket } from "node:net";
import tls from "node:tls";
import { readHttp1, readHttp2, writeBody } from "./bodies.js";
import { endToEnd, type Fields, type Forward, type RelayReply, type RelayRequest } from "./http-message.js";
import type { Site } from "./site.js";
import type { Address } from "./tcp-relay.js";

/** Some HTTP/1.1 servers meet HTTP/2's preface with silence. */
const PREFACE_TIMEOUT_MS = 10_000;

export function addressOf(url: URL): Address {
  const defaultPort = url.protocol === "https:" ? 443 : 80;
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || defaultPort) };
}

/** A relay's side towards the server. */
export class UpstreamClient {
  readonly #site: Site;
  readonly #url: URL;
  readonly #trust: tls.ConnectionOptions;
  readonly #agent: http.Agent;

  constructor(site: Site) {
    const { upstream, upstreamCa } = site.options;
    this.#site = site;
    this.#url = upstream;
    this.#trust = upstreamCa
      ? { secureContext: tls.createSecureContext({ ca: [...tls.rootCertificates, upstreamCa] }) }
      : {};
    // Node's agent heeds the server's keep-alive hint only if it has a time-out of its own to shorten.
    const pooling = { keepAlive: true, noDelay: true, timeout: 60_000 };
    this.#agent = this.#secure ? new https.Agent({ ...pooling, ...this.#trust }) : new http.Agent(pooling);
    site.defer(() => this.#agent.destroy());
  }

  get #secure(): boolean {
    return this.#url.protocol === "https:";
  }

  readonly overHttp1: Forward = (request) =>
    new Promise((resolve, reject) => {
      const { method, path, signal } = request;
      const chunked = !request.headers["content-length"] && method !== "GET" && method !== "HEAD";
      const headers = { ...request.headers, ...(chunked && { "transfer-encoding": "chunked" }) };
      const options = { ...addressOf(this.#url), method, path, headers, signal, agent: this.#agent };
      const outgoing = (this.#secure ? https : http).request(options, (incoming) =>
        resolve({
          status: incoming.statusCode ?? 502,
          headers: endToEnd(incoming.headers),
          body: readHttp1(incoming),
          trailers: () => incoming.trailers,
        }),
      );
      outgoing.on("error", reject);
      outgoing.flushHeaders();
      writeBody(request.body, outgoing, signal).then(
        () => outgoing.end(),
        (error: Error) => outgoing.destroy(error),
      );
    });

  /** Forwards on one HTTP/2 connection until `signal` aborts, or over HTTP/1.1 if the server has no HTTP/2. */
  overHttp2(signal: AbortSignal): Forward {
    let dialled: Promise<http2.ClientHttp2Session | undefined> | undefined;
    const forget = () => {
      dialled = undefined;
    };
    return async (request) => {
      dialled ??= this.#dial(signal, forget);
      const session = await dialled;
      return session ? requestOn(session, request) : this.overHttp1(request);
    };
  }

  /** Calls `onGone` once, when the result should no longer be used for new requests. */
  async #dial(signal: AbortSignal, onGone: () => void): Promise<http2.ClientHttp2Session | undefined> {
    const socket = this.#connect();
    signal.addEventListener("abort", () => socket.destroy());
    try {
      await once(socket, this.#secure ? "secureConnect" : "connect", { signal });
    } catch (error) {
      onGone();
      throw error;
    }
    if (socket instanceof tls.TLSSocket && socket.alpnProtocol !== "h2") {
      socket.destroy();
      return undefined;
    }
    const session = http2.connect(this.#url.origin, { createConnection: () => socket });
    session.on("error", () => {});
    const timer = setTimeout(() => socket.destroy(), PREFACE_TIMEOUT_MS);
    const speaksHttp2 = await new Promise((resolve) => {
      session.once("remoteSettings", () => resolve(true));
      session.once("close", () => resolve(false));
    });
    clearTimeout(timer);
    if (!speaksHttp2) {
      return undefined;
    }
    void new Promise((resolve) => session.once("goaway", resolve).once("close", resolve)).then(onGone);
    return session;
  }

  #connect(): Socket {
    const address = addressOf(this.#url);
    const servername = isIP(address.host) ? undefined : address.host;
    const socket = this.#secure
      ? tls.connect({ ...address, ...this.#trust, servername, ALPNProtocols: ["h2", "http/1.1"] })
      : connect(address);
    return this.#site.own(socket);
  }
}

function requestOn(session: http2.ClientHttp2Session, request: RelayRequest): Promise<RelayReply> {
  return new Promise((resolve, reject) => {
    const { method, path, signal } = request;
    const stream = session.request(
      { ...request.headers, ":method": method, ":path": path },
      { signal, endStream: method === "GET" || method === "HEAD" },
    );
    let trailers: Fields = {};
    stream.on("error", reject);
    stream.once("close", () => reject(new Error("the upstream closed the stream without a reply")));
    stream.once("trailers", (fields) => {
      trailers = endToEnd(fields);
    });
    stream.once("response", (headers) =>
      resolve({
        status: headers[":status"] ?? 502,
        headers: endToEnd(headers),
        body: readHttp2(stream),
        trailers: () => trailers,
      }),
    );
    writeBody(request.body, stream, signal).then(
      () => stream.end(),
      (error: Error) => {
        // A server may reply in full and then refuse the rest of the upload. That reply is still good.
        if (!stream.closed) {
          stream.destroy(error);
        }
      },
    );
  });
}

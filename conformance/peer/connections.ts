import http from "node:http";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { type Client, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport, createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { SessionService } from "../../gen/towline/v1/session_pb.js";
import { SERVICE_PATH, unaryType } from "./wire.js";

/** How to reach a server under test. */
export interface Endpoint {
  readonly url: string;
  readonly token: string;
  readonly ca?: string;
  /** A loopback port to dial in place of the URL's host. */
  readonly tunnelPort?: number;
}

export type Service = Client<typeof SessionService>;

const READ_MAX_BYTES = 4 << 20;

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === "https:" ? 443 : 80);
}

/** A set of connections to a server that can be cut all at once. */
export class Connections {
  /** Unary calls in the Connect protocol over HTTP/1.1. */
  readonly unary: Service;
  readonly #endpoint: Endpoint;
  readonly #url: URL;
  readonly #json: boolean;
  readonly #agent: http.Agent;
  readonly #sockets = new Set<net.Socket>();
  readonly #abort = new AbortController();
  #http2: Http2SessionManager | undefined;

  constructor(endpoint: Endpoint, json = false) {
    this.#endpoint = endpoint;
    this.#url = new URL(endpoint.url);
    this.#json = json;
    const agent = new (this.#secure ? https : http).Agent({ keepAlive: true });
    this.#agent = Object.assign(agent, { createConnection: () => this.#dial("http/1.1") });
    const transport = createConnectTransport({
      ...this.#shared(),
      httpVersion: "1.1",
      nodeOptions: { agent },
    });
    this.unary = createClient(SessionService, transport);
  }

  get closed(): boolean {
    return this.#abort.signal.aborted;
  }

  get #secure(): boolean {
    return this.#url.protocol === "https:";
  }

  http2(protocol: "grpc" | "connect"): Service {
    this.#http2 ??= new Http2SessionManager(this.#url, {}, { createConnection: () => this.#dial("h2") });
    const options = { ...this.#shared(), sessionManager: this.#http2 };
    return createClient(
      SessionService,
      protocol === "grpc"
        ? createGrpcTransport(options)
        : createConnectTransport({ ...options, httpVersion: "2" }),
    );
  }

  /** A plain POST to one of the service's methods. */
  post(method: string, body: Uint8Array): Promise<http.IncomingMessage> {
    const url = this.#endpoint.url.replace(/\/$/, "") + SERVICE_PATH + method;
    const headers = {
      authorization: `Bearer ${this.#endpoint.token}`,
      "content-type": unaryType(this.#json),
    };
    return new Promise((resolve, reject) => {
      (this.#secure ? https : http)
        .request(url, { method: "POST", headers, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(body);
    });
  }

  close(): void {
    this.#abort.abort();
    this.#http2?.abort();
    for (const socket of this.#sockets) {
      socket.destroy();
    }
  }

  #shared() {
    const { url, token } = this.#endpoint;
    const authorize: Interceptor = (next) => (request) => {
      this.#abort.signal.throwIfAborted();
      if (token) {
        request.header.set("authorization", `Bearer ${token}`);
      }
      return next(request);
    };
    return {
      baseUrl: url,
      useBinaryFormat: !this.#json,
      readMaxBytes: READ_MAX_BYTES,
      interceptors: [authorize],
    };
  }

  #dial(protocol: string): net.Socket {
    const { tunnelPort, ca } = this.#endpoint;
    const name = this.#url.hostname.replace(/^\[|\]$/g, "");
    const address = { host: tunnelPort ? "127.0.0.1" : name, port: tunnelPort ?? portOf(this.#url) };
    const servername = net.isIP(name) ? undefined : name;
    const socket = this.#secure
      ? tls.connect({ ...address, ca, servername, ALPNProtocols: [protocol] })
      : net.connect(address);
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket)).on("error", () => {});
    if (this.closed) {
      process.nextTick(() => socket.destroy());
    }
    return socket.setNoDelay();
  }
}

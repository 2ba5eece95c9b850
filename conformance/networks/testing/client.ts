import { EventEmitter, once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { connect, isIP, type Socket } from "node:net";
import { pipeline, type Readable, type Transform, type Writable } from "node:stream";
import tls from "node:tls";
import { createBrotliDecompress, createGunzip } from "node:zlib";
import type { RunningNetwork } from "../network.js";
import { addressOf } from "../pieces/upstream-client.js";

const DECODERS: Record<string, () => Transform> = { gzip: createGunzip, br: createBrotliDecompress };

export interface Entry extends Pick<RunningNetwork, "url" | "ca" | "proxy"> {
  /** Sent with every request. */
  readonly headers?: http.OutgoingHttpHeaders;
}

export type Version = "1.1" | "2";

export interface Head {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
}

/** Collects a stream, so that a test can wait for its content or see what has come so far. */
export class Inbox {
  readonly chunks: Buffer[] = [];
  readonly #changes = new EventEmitter();
  #closed = false;

  watch(stream: Readable): this {
    stream.on("data", (chunk: Buffer) => {
      this.chunks.push(chunk);
      this.#changes.emit("change");
    });
    stream.once("close", () => this.close());
    return this;
  }

  close(): void {
    this.#closed = true;
    this.#changes.emit("change");
  }

  get text(): string {
    return Buffer.concat(this.chunks).toString();
  }

  /** Rejects if the stream closes first. */
  async waitFor(text: string): Promise<void> {
    while (!this.text.includes(text)) {
      if (this.#closed) {
        throw new Error(`closed before ${JSON.stringify(text)} came`);
      }
      await once(this.#changes, "change");
    }
  }
}

/** One request under way. */
export interface Call {
  readonly upload: Writable;
  /** Undefined if the call broke first. */
  readonly head: Promise<Head | undefined>;
  readonly inbox: Inbox;
  readonly outcome: Promise<"ended" | "broken">;
}

/** Asks the entry's proxy for a tunnel, with any password in its URL. */
export async function requestTunnel(entry: Entry, target?: string): Promise<Head & { socket: Socket }> {
  const proxy = new URL(entry.proxy ?? "");
  const { host, port } = addressOf(new URL(entry.url));
  const password = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const request = (proxy.protocol === "https:" ? https : http).request({
    ...addressOf(proxy),
    ca: entry.ca,
    // The proxy is named by its address. Newer versions of Node would check its certificate against the target.
    servername: "",
    agent: false,
    method: "CONNECT",
    path: target ?? `${host}:${port}`,
    headers: proxy.username ? { "proxy-authorization": `Basic ${btoa(password)}` } : {},
  });
  const [response, socket] = (await once(request.end(), "connect")) as [http.IncomingMessage, Socket];
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    socket: socket.on("error", () => {}),
  };
}

/** Connects as the entry says: through its proxy, and with TLS. */
export async function dial(entry: Entry, options: tls.ConnectionOptions = {}): Promise<Socket> {
  const url = new URL(entry.url);
  const { host, port } = addressOf(url);
  let socket: Socket;
  if (entry.proxy) {
    const tunnel = await requestTunnel(entry);
    if (tunnel.status !== 200) {
      tunnel.socket.destroy();
      throw new Error(`CONNECT got ${tunnel.status}`);
    }
    socket = tunnel.socket;
  } else {
    socket = connect({ host, port, noDelay: true }).on("error", () => {});
    await once(socket, "connect");
  }
  if (url.protocol === "https:") {
    const servername = isIP(host) ? undefined : host;
    socket = tls.connect({ socket, host, servername, ca: entry.ca, ...options }).on("error", () => {});
    await once(socket, "secureConnect");
  }
  return socket;
}

export async function connectHttp2(entry: Entry): Promise<http2.ClientHttp2Session> {
  const socket = await dial(entry, { ALPNProtocols: ["h2"] });
  return http2.connect(new URL(entry.url).origin, { createConnection: () => socket }).on("error", () => {});
}

/** Starts a POST on a connection of its own, and leaves the upload open. */
export async function call(entry: Entry, version: Version, path: string): Promise<Call> {
  const { headers } = entry;
  const url = new URL(entry.url + path);
  if (version === "2") {
    return callOn(await connectHttp2(entry), url.pathname, headers);
  }
  const socket = await dial(entry, { ALPNProtocols: ["http/1.1"] });
  const inbox = new Inbox();
  const upload = http.request({
    method: "POST",
    path: url.pathname,
    headers: { host: url.host, connection: "keep-alive", ...headers },
    createConnection: () => socket,
  });
  const response = new Promise<http.IncomingMessage | undefined>((resolve) => {
    upload.once("response", resolve).on("error", () => resolve(undefined));
  });
  const outcome = response.then(async (message) => {
    if (!message) {
      inbox.close();
      return "broken";
    }
    const decoder = DECODERS[message.headers["content-encoding"] ?? ""]?.();
    const body = decoder ? pipeline(message, decoder, () => {}) : message;
    inbox.watch(body);
    await new Promise((resolve) => body.on("error", () => {}).once("close", resolve));
    socket.destroy();
    return message.complete ? "ended" : "broken";
  });
  const head = response.then(
    (message) => message && { status: message.statusCode ?? 0, headers: message.headers },
  );
  return { upload, head, inbox, outcome };
}

export function callOn(
  session: http2.ClientHttp2Session,
  path: string,
  headers: http.OutgoingHttpHeaders = {},
): Call {
  const stream = session.request({ ":method": "POST", ":path": path, ...headers }).on("error", () => {});
  const head = new Promise<Head | undefined>((resolve) => {
    stream.once("response", (fields) => resolve({ status: fields[":status"] ?? 0, headers: fields }));
    stream.once("close", () => resolve(undefined));
  });
  const outcome = new Promise((resolve) => stream.once("close", resolve)).then(async () =>
    stream.rstCode || !(await head) ? "broken" : "ended",
  );
  return { upload: stream, head, inbox: new Inbox().watch(stream), outcome };
}

export interface Result extends Partial<Head> {
  readonly outcome: "ended" | "broken";
  readonly text: string;
  readonly chunks: readonly Buffer[];
}

export async function finish({ head, inbox, outcome }: Call): Promise<Result> {
  return { outcome: await outcome, ...(await head), text: inbox.text, chunks: inbox.chunks };
}

/** Posts `body` to the origin's `/echo`, and waits for whatever comes of it. */
export async function echo(entry: Entry, body: string, options: { version?: Version } = {}): Promise<Result> {
  const started = await call(entry, options.version ?? "1.1", "/echo");
  started.upload.end(body);
  return finish(started);
}

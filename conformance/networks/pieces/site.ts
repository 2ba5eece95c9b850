import { createHash } from "node:crypto";
import { once, setMaxListeners } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { NetworkOptions, RecordedRequest } from "../network.js";

export const LOOPBACK = "127.0.0.1";

/** A request's line in the record, which grows as its bodies pass. */
export type RecordEntry = { -readonly [Key in keyof RecordedRequest]: RecordedRequest[Key] };

/** Owns everything that one running network holds, so that one `close()` releases it all. */
export class Site {
  readonly requests: RecordEntry[] = [];
  faultCount = 0;
  readonly #closing = new AbortController();
  readonly #sockets = new Set<Socket>();
  readonly #cleanups: (() => unknown)[] = [];
  #closed: Promise<void> | undefined;
  #draws = 0;

  constructor(readonly options: NetworkOptions) {
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the network closes. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  /** The next seeded integer from `min` to `max`, both included. */
  draw(min: number, max: number): number {
    const digest = createHash("sha256")
      .update(`${this.options.seed ?? 0}:${this.#draws++}`)
      .digest();
    return min + (digest.readUInt32BE() % (max - min + 1));
  }

  /** Runs `cleanup` on close, and waits for it. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** Destroys `socket` on close. Its errors are expected here, and show as its `close` event. */
  own<Owned extends Socket>(socket: Owned): Owned {
    socket.on("error", () => {});
    socket.once("close", () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    if (this.signal.aborted) {
      socket.destroy();
    }
    return socket;
  }

  /** Listens on loopback, for a hop inside the path. Resolves to the port. */
  async listen(server: Server, port = 0): Promise<number> {
    server.on("connection", (socket) => this.own(socket));
    await once(server.listen(port, LOOPBACK), "listening");
    this.defer(() => server.close());
    return (server.address() as AddressInfo).port;
  }

  /** Listens on the port that the user asked for. Resolves to the port. */
  expose(server: Server): Promise<number> {
    return this.listen(server, this.options.port);
  }

  /** The URL at which a client finds the upstream, base path included, behind `origin`. */
  urlAt(origin: string): string {
    return origin + this.options.upstream.pathname.replace(/\/+$/, "");
  }

  close(): Promise<void> {
    this.#closed ??= this.#release();
    return this.#closed;
  }

  async #release(): Promise<void> {
    this.#closing.abort();
    for (const socket of this.#sockets) {
      socket.destroy();
    }
    const results = await Promise.allSettled(this.#cleanups.map(async (cleanup) => cleanup()));
    const failed = results.find((result) => result.status === "rejected");
    if (failed) {
      throw failed.reason;
    }
  }
}

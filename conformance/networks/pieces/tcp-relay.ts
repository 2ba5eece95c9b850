import { connect, createServer, type Server, type Socket } from "node:net";
import type { Transform } from "node:stream";
import { TLSSocket } from "node:tls";
import { LOOPBACK, type Site } from "./site.js";

/** How long a silenced connection is kept if neither end gives up, so that a long run does not leak. */
const SILENCE_LIMIT_MS = 120_000;

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Sets up the fate of one connection. May return a maker of filters, which is called for each direction. */
export type Shape = (link: Link) => (() => Transform) | undefined;

/** Ends a connection with a TCP reset where Node can send one, and abruptly in any case. */
export function reset(socket: Socket): void {
  // libuv refuses to reset a socket that is shutting down, and Node then never closes the handle.
  if (socket instanceof TLSSocket || socket.connecting || socket.writableEnded || socket.destroyed) {
    socket.destroy();
  } else {
    socket.resetAndDestroy();
  }
}

/** A client's connection joined to one that leads to the server. Ends and resets pass through it. */
export class Link {
  readonly #timers = new Set<NodeJS.Timeout>();
  #silent = false;

  constructor(
    readonly client: Socket,
    readonly server: Socket,
    shape?: Shape,
  ) {
    const makeFilter = shape?.(this);
    this.#join(client, server, makeFilter?.());
    this.#join(server, client, makeFilter?.());
  }

  /** Whether bytes still pass. */
  get live(): boolean {
    return !this.#silent && !this.client.destroyed && !this.server.destroyed;
  }

  reset(): void {
    reset(this.client);
    reset(this.server);
  }

  /** From now on drops everything in both directions, ends and resets included. */
  silence(): void {
    this.#silent = true;
    for (const socket of [this.client, this.server]) {
      socket.unpipe();
      socket.resume();
    }
    this.after(SILENCE_LIMIT_MS, () => this.reset());
  }

  /** A timer that ends with the link. */
  after(ms: number, action: () => void): NodeJS.Timeout {
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      action();
    }, ms).unref();
    this.#timers.add(timer);
    return timer;
  }

  #join(from: Socket, to: Socket, filter: Transform | undefined): void {
    (filter ? from.pipe(filter) : from).pipe(to);
    from.once("close", (hadError) => {
      if (!this.#silent && (hadError || !from.readableEnded)) {
        reset(to);
      }
      if (to.destroyed) {
        this.#timers.forEach(clearTimeout);
      }
    });
  }
}

/** Joins an accepted connection to a new one to `target`. */
export function relayTo(site: Site, client: Socket, target: Address, shape?: Shape): Link {
  const server = site.own(connect({ ...target, allowHalfOpen: true, noDelay: true }));
  return new Link(client, server, shape);
}

/** A server that passes bytes to `target` and knows nothing of what they mean. */
export function tcpRelay(site: Site, target: Address, shape?: Shape): Server {
  return createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
    relayTo(site, client, target, shape),
  );
}

export function onLoopback(port: number): Address {
  return { host: LOOPBACK, port };
}

import type { Duplex } from "node:stream";

/** How long an unused connection is kept. Servers and proxies soon close one on which nothing has been asked. */
const SPARE_MS = 3000;

/** Unread bytes, such as a 408 or a GOAWAY, hold back `close`. Only a stream that has ended gives fewer than are asked for. */
function hasEnded(socket: Duplex): boolean {
  return socket.destroyed || socket.read(socket.readableLength + 1) !== null;
}

/** Connections that are dialled ahead of need, so that their handshakes overlap with other waits. */
export class Spares {
  readonly #connect: () => Promise<Duplex>;
  /** Oldest first, each with the timer that drops it. */
  readonly #held = new Map<Promise<Duplex>, NodeJS.Timeout>();

  constructor(connect: () => Promise<Duplex>) {
    this.#connect = connect;
  }

  /** Dials until `count` are made or under way. */
  fill(count: number): void {
    while (this.#held.size < count) {
      const spare = this.#connect();
      this.#held.set(spare, setTimeout(() => this.#drop(spare), SPARE_MS).unref());
      const forget = (): boolean => this.#release(spare);
      spare.then((socket) => socket.once("close", forget), forget);
    }
  }

  /** A spare, or else a new connection. */
  async take(): Promise<Duplex> {
    for (const spare of this.#held.keys()) {
      this.#release(spare);
      const socket = await spare;
      if (!hasEnded(socket)) return socket;
      socket.destroy();
    }
    return this.#connect();
  }

  clear(): void {
    for (const spare of this.#held.keys()) this.#drop(spare);
  }

  #release(spare: Promise<Duplex>): boolean {
    clearTimeout(this.#held.get(spare));
    return this.#held.delete(spare);
  }

  #drop(spare: Promise<Duplex>): void {
    this.#release(spare);
    spare.then((socket) => socket.destroy()).catch(() => {});
  }
}

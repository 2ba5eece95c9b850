import type { RedisArgument } from "@redis/client";
import { messageOf, TowlineError } from "../../session/errors.js";
import { DEFAULT_LOGGER, type Logger } from "../log.js";

const PING_MS = 1000;
/** How many pings may go by without a reply before the connection counts as dead. */
const PATIENCE = 5;
const MAX_RECONNECT_MS = 500;

export interface RedisOptions {
  /** Starts every key and channel, so that deployments can share a server. The default is `towline:`. */
  readonly prefix?: string;
  readonly logger?: Logger;
}

export interface ConnectionEvents {
  /** Called on each new connection. */
  readonly ready?: () => void;
  readonly broken?: () => void;
  readonly subscription?: { readonly channel: string; receive(message: Uint8Array): void };
}

type Library = typeof import("@redis/client");

/** Commands fail at once while there is no connection: a queue would grow, and replay what is out of date. */
function makeClient({ createClient }: Library, url: string, reconnects: () => boolean) {
  return createClient({
    url,
    RESP: 3,
    disableOfflineQueue: true,
    maintNotifications: "disabled",
    socket: { reconnectStrategy: (tries) => reconnects() && Math.min(50 * (tries + 1), MAX_RECONNECT_MS) },
  });
}

/** One connection to Redis or Valkey, which is made again whenever it breaks or falls silent. */
export class RedisConnection {
  /** The server's host and port. The URL may hold a password, and is never shown. */
  readonly address: string;
  readonly #make: () => ReturnType<typeof makeClient>;
  readonly #logger: Logger;
  readonly #events: ConnectionEvents;
  #client: ReturnType<typeof makeClient>;
  #timer: NodeJS.Timeout | undefined;
  #up = false;
  #unanswered = 0;

  private constructor(library: Library, url: URL, logger: Logger, events: ConnectionEvents) {
    this.address = url.host;
    this.#logger = logger;
    this.#events = events;
    this.#make = () => makeClient(library, url.href, () => this.#timer !== undefined);
    this.#client = this.#make();
  }

  /** Rejects if the first attempt fails. */
  static async open(
    url: string,
    options: RedisOptions,
    events: ConnectionEvents = {},
  ): Promise<RedisConnection> {
    const parsed = URL.parse(url);
    if (!parsed?.host || !["redis:", "rediss:"].includes(parsed.protocol))
      throw new TowlineError("invalid_argument", "a Redis URL is redis://host:port or rediss://host:port");
    if (/%(?![\da-f]{2})/i.test(parsed.username + parsed.password))
      throw new TowlineError("invalid_argument", "a % in the Redis URL's password has to be written as %25");
    const library = await import("@redis/client");
    const connection = new RedisConnection(library, parsed, options.logger ?? DEFAULT_LOGGER, events);
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(reject, PATIENCE * PING_MS, new Error("it does not answer"));
    });
    try {
      await Promise.race([connection.#connect(), silence]);
    } catch (cause) {
      connection.close();
      const reason = messageOf(cause) || Object(cause).code;
      throw new TowlineError("unavailable", `Redis at ${parsed.host} cannot be used: ${reason}`, { cause });
    } finally {
      clearTimeout(timer);
    }
    connection.#timer = setInterval(() => connection.#ping(), PING_MS).unref();
    return connection;
  }

  get connected(): boolean {
    return this.#up;
  }

  async send<Reply>(command: RedisArgument[]): Promise<Reply> {
    const reply = await this.#client.sendCommand<Reply>(command);
    this.#unanswered = 0;
    return reply;
  }

  /** The fields of one section of `INFO`. Managed services allow that, where they forbid `CONFIG`. */
  async info(section: string): Promise<Map<string, string>> {
    const text = String(await this.send(["INFO", section]));
    return new Map(
      [...text.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name = "", value = ""]) => [name, value]),
    );
  }

  close(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#up = false;
    if (this.#client.isOpen) this.#client.destroy();
  }

  async #connect(): Promise<void> {
    const client = this.#client;
    const { subscription } = this.#events;
    client.on("error", () => {
      if (client === this.#client && !client.isReady) this.#broke();
    });
    await client.connect();
    // The library subscribes again by itself, before it says `ready`.
    if (subscription) await client.subscribe(subscription.channel, subscription.receive, true);
    client.on("ready", () => this.#ready());
    this.#ready();
  }

  #ready(): void {
    if (this.#timer) this.#logger.info({ redis: this.address }, "Redis is back");
    this.#up = true;
    this.#unanswered = 0;
    this.#events.ready?.();
  }

  #broke(): void {
    if (!this.#up) return;
    this.#up = false;
    this.#logger.warn({ redis: this.address }, "the connection to Redis broke");
    this.#events.broken?.();
  }

  /** Counts pings and not time, so that a stall of this process is not taken for one of the server. */
  #ping(): void {
    if (++this.#unanswered <= PATIENCE) {
      // Any reply shows life, an error included. A broken connection shows by itself.
      if (this.#up) this.send(["PING"]).catch(() => (this.#unanswered = 0));
      return;
    }
    this.#unanswered = 0;
    this.#broke();
    if (this.#client.isOpen) this.#client.destroy();
    this.#client = this.#make();
    this.#connect().catch(() => {});
  }
}

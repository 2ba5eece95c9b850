import { setImmediate } from "node:timers/promises";
import { TowlineError } from "../session/errors.js";
import { maxBodyBytes, settleLimits } from "../session/terms.js";
import { Ledger } from "./accounts.js";
import { type Authenticate, isSharedToken } from "./authenticate.js";
import { createHandler, type RequestHandler } from "./handler.js";
import type { HostOptions } from "./host.js";
import { type Listener, type ListenOptions, listen, type TlsOptions } from "./listener.js";
import { DEFAULT_LOGGER, describeError, type Logger } from "./log.js";
import { Monitor, type Telemetry } from "./monitor.js";
import { type Quotas, settleQuotas } from "./quotas.js";
import type { Cluster } from "./relay/cluster.js";
import { Relay } from "./relay/relay.js";
import { Requests } from "./requests.js";
import { Sessions } from "./sessions.js";

const SWEEP_MS = 1000;
/** Within the 30 seconds that Kubernetes allows by default. */
export const DEFAULT_GRACE_MS = 25_000;

export interface ServerOptions extends HostOptions {
  /** Says who made each request. There is no default, so that no server is open by accident. */
  readonly authenticate: Authenticate;
  /** The origins whose pages may call the server from a browser, such as `https://editor.example`. By default, none. */
  readonly origins?: readonly string[];
  /** Replaces some of the usual bounds on the process and on each principal. */
  readonly quotas?: Partial<Quotas> | undefined;
  /** Makes this one node of several, from `joinCluster`. By default it works alone. */
  readonly cluster?: Cluster | undefined;
  /** By default, warnings and errors go to the console. */
  readonly logger?: Logger | undefined;
  /** From `openTelemetry`. By default nothing is measured. */
  readonly telemetry?: Telemetry | undefined;
}

export interface Server {
  /** Serves Towline's requests in a Node server of your own, under any path. */
  readonly handler: RequestHandler;
  /** Whether a load balancer should send it requests: it is not stopping, and can reach its cluster. */
  readonly ready: boolean;
  /** Serves every carrier on one port, and resolves to the URL that clients connect to. */
  listen(options?: ListenOptions): Promise<{ readonly url: string }>;
  /** Uses this certificate for new connections, as after a renewal. Throws, and keeps the old one, if it is unusable. */
  setTls(tls: TlsOptions): void;
  /** Sends clients elsewhere for new work, and closes once their open work is done, or after 25 seconds by default. */
  drain(options?: { readonly graceMs?: number }): Promise<void>;
  /** Ends every session at once, and stops listening. */
  close(): Promise<void>;
}

class TowlineServer implements Server {
  readonly handler: RequestHandler;
  readonly #cluster: Cluster | undefined;
  readonly #monitor: Monitor;
  readonly #sessions: Sessions;
  readonly #relay: Relay | undefined;
  readonly #sweeper: NodeJS.Timeout;
  readonly #listeners: Listener[] = [];
  #closed: Promise<void> | undefined;

  constructor(options: ServerOptions) {
    const { authenticate, cluster, logger = DEFAULT_LOGGER, telemetry } = options;
    const { onError = (error) => logger.error({ error: describeError(error) }, "a handler failed") } =
      options;
    if (!((options.concurrency ?? 1) >= 1))
      throw new TowlineError("invalid_argument", "concurrency has to be at least 1");
    const quotas = settleQuotas(options.quotas, isSharedToken(authenticate));
    const monitor = new Monitor(logger, telemetry);
    const ledger = new Ledger(quotas, monitor, onError);
    const requests = new Requests(quotas, monitor);
    const sessions = new Sessions(options, ledger, cluster ? `${cluster.node}.` : "");
    const relay = cluster && new Relay(cluster, sessions, options, onError);
    this.#cluster = cluster;
    this.#monitor = monitor;
    this.#sessions = sessions;
    this.#relay = relay;
    this.handler = createHandler({
      sessions,
      relay,
      requests,
      monitor,
      authenticate,
      onError,
      ready: () => this.ready,
      origins: options.origins ?? [],
      maxBodyBytes: maxBodyBytes(settleLimits(options.limits)),
    });
    telemetry?.observeHeld(() => ledger.heldBytes);
    const sweep = (): void => {
      ledger.audit();
      requests.sweep();
      relay?.sweep();
    };
    this.#sweeper = setInterval(sweep, SWEEP_MS).unref();
  }

  get ready(): boolean {
    return this.#sessions.accepting && this.#cluster?.connected !== false;
  }

  readonly listen: Server["listen"] = async (options = {}) => {
    const listener = await listen(this.handler, options);
    this.#listeners.push(listener);
    return { url: listener.url };
  };

  readonly setTls: Server["setTls"] = (tls) => {
    for (const listener of this.#listeners) listener.setTls(tls);
  };

  readonly drain: Server["drain"] = async ({ graceMs = DEFAULT_GRACE_MS } = {}) => {
    const { logger } = this.#monitor;
    logger.info({ sessions: this.#sessions.size, graceMs }, "draining");
    await this.#sessions.drain(graceMs);
    const { size } = this.#sessions;
    if (size > 0) logger.warn({ sessions: size }, "the grace period ended before these sessions did");
    await this.close();
  };

  readonly close: Server["close"] = () => {
    this.#closed ??= this.#stop();
    return this.#closed;
  };

  async #stop(): Promise<void> {
    clearInterval(this.#sweeper);
    this.#sessions.close();
    this.#monitor.telemetry?.observeHeld(undefined);
    this.#relay?.close();
    // Lets each session's `close` reach its socket.
    await setImmediate();
    await Promise.all([...this.#listeners.map((listener) => listener.close()), this.#cluster?.leave()]);
  }
}

export function createServer(options: ServerOptions): Server {
  if (typeof options.authenticate !== "function") {
    throw new TowlineError(
      "invalid_argument",
      "createServer needs an authenticate function, such as sharedToken(...)",
    );
  }
  return new TowlineServer(options);
}

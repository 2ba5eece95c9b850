import { once } from "node:events";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import { asTowlineError, TowlineError } from "../../session/errors.js";
import { PasswordGuard } from "./password-guard.js";
import { chooseRoute, hostOf, type ProxyServer, portOf, type Route } from "./route.js";
import { type Roots, Trust } from "./trust.js";
import { authority, type Target, tunnel } from "./tunnel.js";

const CONNECT_TIMEOUT_MS = 8000;

export interface ConnectorOptions {
  /** PEM roots to trust, beside the bundled ones, the system's and `NODE_EXTRA_CA_CERTS`. */
  readonly ca?: Roots | undefined;
  /** A proxy to use whatever the environment says, or false for none. */
  readonly proxy?: string | false | undefined;
  /**
   * Opens a connection to the server in place of Towline's own proxy handling, which is how a host brings PAC, NTLM
   * or Kerberos. Towline still runs and verifies TLS on it.
   */
  readonly dial?: ((target: Target & { readonly signal: AbortSignal }) => Promise<Duplex>) | undefined;
}

function ignore(): void {}

/** Makes every connection of one client, so that all carriers share one route and one trust. */
export class Connector {
  readonly route: Route;
  readonly target: Target;
  readonly secure: boolean;
  /** Present if the proxy has a password. */
  readonly password: PasswordGuard | undefined;
  readonly #dial: ConnectorOptions["dial"];
  readonly #trust: Trust;
  readonly #sockets = new Set<Duplex>();
  readonly #dials = new Set<AbortController>();
  #closed = false;
  /** Whether the latest connection to the server was made. */
  #connected = false;

  constructor(url: URL, { ca, proxy, dial }: ConnectorOptions) {
    this.route = dial
      ? { proxy: undefined, reason: "the host supplies the connections" }
      : chooseRoute(url, proxy);
    this.target = { host: hostOf(url), port: portOf(url) };
    this.secure = url.protocol === "https:";
    this.password = this.route.proxy?.credentials && new PasswordGuard();
    this.#dial = dial;
    this.#trust = new Trust(ca);
  }

  /** Whether the host makes the connections, and so resolves the server's name. */
  get hosted(): boolean {
    return this.#dial !== undefined;
  }

  /** Whether dialling ahead of need is harmless. Each try with a stale password counts towards locking its account. */
  get mayDialAhead(): boolean {
    return this.#connected || !(this.hosted || this.route.proxy?.credentials);
  }

  /** Whether the system's store is being read, which connections wait for. */
  get readingRoots(): boolean {
    return this.#trust.readUntil === Infinity;
  }

  /** A connection to the server, with TLS if its URL asks for that. `protocols` are offered by ALPN. */
  connect(protocols: string[]): Promise<Duplex> {
    const connection = this.#timed((signal) => {
      const dial = (): Promise<Duplex> => this.#reach(signal);
      return this.secure ? this.#trust.connect(dial, this.target.host, protocols) : dial();
    });
    connection.then(
      () => (this.#connected = true),
      () => (this.#connected = false),
    );
    return connection;
  }

  /** A connection to the server without TLS: the layers below it alone. */
  connectBare(): Promise<Duplex> {
    return this.#timed((signal) => this.#reach(signal));
  }

  connectToProxy(proxy: ProxyServer): Promise<Duplex> {
    return this.#timed((signal) => this.#reachProxy(proxy, signal));
  }

  close(): void {
    this.#closed = true;
    for (const dial of this.#dials) dial.abort();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #timed(open: (signal: AbortSignal) => Promise<Duplex>): Promise<Duplex> {
    if (this.#closed) throw new TowlineError("closed", "the client is closed");
    const dial = new AbortController();
    // Time spent reading the system's store says nothing about the network.
    const timer: NodeJS.Timeout = setTimeout(
      () => (performance.now() - this.#trust.readUntil < CONNECT_TIMEOUT_MS ? timer.refresh() : dial.abort()),
      CONNECT_TIMEOUT_MS,
    );
    this.#dials.add(dial);
    try {
      const gaveUp = once(dial.signal, "abort").then(() => Promise.reject(dial.signal.reason));
      return await Promise.race([open(dial.signal), gaveUp]);
    } catch (error) {
      if (!dial.signal.aborted) throw asTowlineError(error, "unreachable");
      const via = this.route.proxy ? ` through ${this.route.proxy.label}` : "";
      const message = `connecting to ${authority(this.target)}${via} got no answer in ${CONNECT_TIMEOUT_MS / 1000} s`;
      throw new TowlineError("unreachable", `${message}: a firewall may be dropping the packets`);
    } finally {
      clearTimeout(timer);
      this.#dials.delete(dial);
    }
  }

  async #reach(signal: AbortSignal): Promise<Duplex> {
    const { proxy } = this.route;
    if (this.#dial) return this.#own(await this.#dial({ ...this.target, signal }), signal);
    if (proxy) return this.#tunnel(proxy, signal);
    return this.#tcp(this.target, signal).catch((cause: NodeJS.ErrnoException) => {
      const unresolved = cause.syscall === "getaddrinfo";
      if (cause.code === "ECONNRESET")
        throw new TowlineError("connection_lost", "the connection was reset", { cause });
      const what = unresolved
        ? `the name ${this.target.host} does not resolve`
        : `cannot connect to ${authority(this.target)}`;
      throw new TowlineError(unresolved ? "name_not_resolved" : "unreachable", `${what} (${cause.code})`, {
        cause,
      });
    });
  }

  async #tunnel(proxy: ProxyServer, signal: AbortSignal): Promise<Duplex> {
    try {
      const socket = await tunnel(await this.#reachProxy(proxy, signal), proxy, this.target);
      this.password?.accepted();
      return socket;
    } catch (error) {
      this.password?.failed(error);
      throw error;
    }
  }

  async #reachProxy(proxy: ProxyServer, signal: AbortSignal): Promise<Duplex> {
    this.password?.admit();
    const dial = (): Promise<Duplex> =>
      this.#tcp(proxy, signal).catch((cause: NodeJS.ErrnoException) => {
        const message = `cannot connect to the proxy ${proxy.label} (${cause.code}), used because ${this.route.reason}`;
        throw new TowlineError("proxy_unreachable", message, { cause });
      });
    if (proxy.scheme !== "https") return dial();
    return this.#trust.connect(dial, proxy.host, ["http/1.1"]).catch((cause: TowlineError) => {
      if (cause.code !== "tls_failed") throw cause;
      const message = `the proxy ${proxy.label}, used because ${this.route.reason}, does not speak TLS: most are written with http://`;
      throw new TowlineError("proxy_unreachable", message, { cause });
    });
  }

  async #tcp({ host, port }: Target, signal: AbortSignal): Promise<Duplex> {
    signal.throwIfAborted();
    const socket = this.#own(connect({ host, port, noDelay: true, autoSelectFamily: true }), signal);
    await once(socket, "connect", { signal });
    return socket;
  }

  /** Sees to it that the socket closes with the client or with a dial that fails, and never throws by itself. */
  #own(socket: Duplex, signal: AbortSignal): Duplex {
    this.#sockets.add(socket);
    socket.on("error", ignore).once("close", () => this.#sockets.delete(socket));
    if (signal.aborted) socket.destroy();
    else signal.addEventListener("abort", () => socket.destroy());
    return socket;
  }
}

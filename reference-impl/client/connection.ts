import type { CarrierName } from "../carriers/carrier.js";
import { Link, type LinkStatus } from "../carriers/link.js";
import { Waiter } from "../exchanges/waiter.js";
import type { Channel } from "../session/channel.js";
import { asTowlineError, type ErrorCode, TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";
import type { Dialer, OpenedSession } from "./dialer.js";

/** What a status bar shows. */
export interface ClientState {
  /**
   * `reconnecting`: no carrier works just now, and the client is looking for one. `disconnected`: it cannot open a
   * session, and will try again at the next request.
   */
  readonly status: "connecting" | "connected" | "reconnecting" | "disconnected" | "closed";
  /** The carrier in use, while connected. */
  readonly carrier?: CarrierName | undefined;
  /** Why each carrier that is out of use last failed, which is why the client fell back. */
  readonly failures: Partial<Record<CarrierName, TowlineError>>;
  /** Why there is no session, while there is none. */
  readonly error?: TowlineError | undefined;
}

export interface ConnectionOptions {
  readonly dialer: Dialer;
  readonly kinds: readonly string[];
  readonly accept: (channel: Channel) => void;
  /** Called with each new session, before any request that waits for one. */
  readonly opened: (session: Session) => void;
  readonly changed: (state: ClientState) => void;
}

/** Failures of `Open` that a busy or flaky path causes now and then, so that one of them is not reported. */
const PASSING: ReadonlySet<ErrorCode> = new Set([
  "connection_lost",
  "http_error",
  "unavailable",
  "intercepted",
  "token_expired",
]);
const OPEN_TRIES = 6;
const MAX_RETRY_AFTER_MS = 5000;
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 30_000;
/** A session that lasts this long clears the back-off between sessions. */
const STEADY_MS = 10_000;

/** Keeps a client in a session: opens the first, and another whenever one is lost (SES-22). */
export class Connection {
  state: ClientState = { status: "connecting", failures: {} };
  readonly #options: ConnectionOptions;
  readonly #closing = new AbortController();
  readonly #waiter = new Waiter();
  #link: Link | undefined;
  #opening: Promise<Session> | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #setbacks = 0;
  #goodbye: Promise<void> | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  /** The session, if there is one now. It may be between carriers. */
  get session(): Session | undefined {
    return this.#link?.session.error ? undefined : this.#link?.session;
  }

  /** Opens the first session, and resolves once a carrier works. */
  async start(): Promise<void> {
    const session = await this.ready();
    while (this.state.status === "connecting" && !session.error) await this.#waiter.wait();
    this.#closing.signal.throwIfAborted();
    if (session.error) throw session.error;
  }

  /** The session, after opening one if need be. */
  ready(): Promise<Session> {
    if (this.session) return Promise.resolve(this.session);
    if (this.#opening) return this.#opening;
    clearTimeout(this.#retry);
    this.#opening = this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  /** Resolves when the server is known to still hold `session`, or when that is over (TOL-3). */
  async confirm(session: Session): Promise<void> {
    while (this.session === session && !this.#link?.confirmed()) await this.#waiter.wait();
  }

  async close(reason: unknown = new TowlineError("closed", "the client is closed")): Promise<void> {
    this.#closing.abort(reason);
    clearTimeout(this.#retry);
    this.#link?.close();
    this.#setState({ status: "closed", failures: {} });
    await this.#goodbye;
    this.#options.dialer.close();
  }

  async #open(): Promise<Session> {
    const { signal } = this.#closing;
    for (let tries = 1; ; tries++) {
      signal.throwIfAborted();
      try {
        const opened = await this.#options.dialer.open(this.#options.kinds, signal);
        signal.throwIfAborted();
        return this.#adopt(opened);
      } catch (thrown) {
        signal.throwIfAborted();
        const error = asTowlineError(thrown, "internal");
        const waitMs = error.retryAfterMs ?? (tries === 1 ? 0 : FIRST_BACKOFF_MS * 2 ** (tries - 1));
        const passing = PASSING.has(error.code) || error.retryAfterMs !== undefined;
        if (!passing || tries === OPEN_TRIES || waitMs > MAX_RETRY_AFTER_MS) {
          this.#lost(error);
          throw error;
        }
        this.#retry = setTimeout(() => this.#waiter.wake(), waitMs);
        await this.#waiter.wait();
      }
    }
  }

  #adopt(opened: OpenedSession): Session {
    const { dialer, accept } = this.#options;
    const openedAt = performance.now();
    const link: Link = new Link({
      ...opened,
      accept,
      dropIdleConnections: () => dialer.dropIdleConnections(),
      status: (status) => this.#linkChanged(status),
      closed: (error) => {
        const pointless = link.session.closedByPeer || error.code === "unauthenticated";
        if (!pointless) this.#goodbye = opened.sayGoodbye(link.session.closeBatch());
        if (performance.now() - openedAt > STEADY_MS) this.#setbacks = 0;
        if (this.#link === link && !this.#opening) this.#lost(error);
      },
    });
    this.#link = link;
    this.#options.opened(link.session);
    return link.session;
  }

  #linkChanged({ carrier, failures }: LinkStatus): void {
    this.#waiter.wake();
    // `duplex` has a connection of its own, so the pooled ones would only take up the server's memory.
    if (carrier === "duplex" && this.state.carrier !== carrier) this.#options.dialer.dropIdleConnections();
    if (carrier) this.#setState({ status: "connected", carrier, failures });
    else if (this.state.status !== "connecting") this.#setState({ status: "reconnecting", failures });
  }

  #lost(error: TowlineError): void {
    this.#waiter.wake();
    if (this.#closing.signal.aborted || this.state.status === "connecting") return;
    // Asking for tokens in a loop could open one sign-in window after another.
    const retrying = error.code !== "unauthenticated";
    this.#setState({ status: retrying ? "reconnecting" : "disconnected", failures: {}, error });
    if (!retrying || this.#closing.signal.aborted) return;
    const waitMs =
      Math.min(FIRST_BACKOFF_MS * 3 ** this.#setbacks++, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
    this.#retry = setTimeout(() => this.ready().catch(() => {}), waitMs);
  }

  #setState(state: ClientState): void {
    const previous = this.state;
    if (previous.status === "closed" || describe(previous) === describe(state)) return;
    this.state = state;
    this.#waiter.wake();
    this.#options.changed(state);
  }
}

function describe({ status, carrier, failures, error }: ClientState): string {
  return [
    status,
    carrier,
    error?.code,
    ...Object.entries(failures).map(([name, { code }]) => name + code),
  ].join();
}

import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { CarrierName } from "../carriers/carrier.js";
import { Link, type LinkStatus } from "../carriers/link.js";
import { Waiter } from "../exchanges/waiter.js";
import type { Channel } from "../session/channel.js";
import { asTowlineError, TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";
import type { Dialer, OpenedSession } from "./dialer.js";
import { DrainingLinks } from "./draining-links.js";
import { UNAVAILABLE_TRIES } from "./persist.js";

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
  readonly accept: (channel: Channel, session: Session) => void;
  /** Whether an answer is still to come on one of the session's standing channels. */
  readonly awaits: (session: Session) => boolean;
  /** Called with each new session, before any request that waits for one. */
  readonly opened: (session: Session) => void;
  readonly changed: (state: ClientState) => void;
}

const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 30_000;
/** A session that lasts this long clears the back-off between sessions. */
const STEADY_MS = 10_000;

/** Spreads out the idle clients of a draining node. One with new work does not wait. */
const MOVE_SPREAD_MS = 500;

/** Keeps a client in a session: opens the first, and another whenever one is lost or drains (SES-22, DRN-3). */
export class Connection {
  state: ClientState = { status: "connecting", failures: {} };
  readonly #options: ConnectionOptions;
  readonly #closing = new AbortController();
  readonly #waiter = new Waiter();
  readonly #draining: DrainingLinks;
  /** The link that takes new work. */
  #link: Link | undefined;
  #opening: Promise<Session> | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #lastWords: Batch | undefined;
  #setbacks = 0;
  #goodbye: Promise<unknown> | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.#draining = new DrainingLinks(options.awaits);
  }

  /** The session, if there is one now. It may be between carriers. */
  get session(): Session | undefined {
    return this.#link?.session.error ? undefined : this.#link?.session;
  }

  /** Opens the first session, and resolves once a carrier works. */
  async start(): Promise<void> {
    for (let tries = 1; this.state.status === "connecting"; tries++) {
      if (tries > UNAVAILABLE_TRIES) throw new TowlineError("unavailable", "the server is stopping");
      const session = await this.ready();
      while (this.state.status === "connecting" && this.session === session) await this.#waiter.wait();
      this.#closing.signal.throwIfAborted();
      if (session.error && this.#link) throw session.error;
    }
    this.#closing.signal.throwIfAborted();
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
    const link = this.#link?.session === session ? this.#link : this.#draining.find(session);
    while (link && !session.error && !link.confirmed()) await this.#waiter.wait();
  }

  async close(reason: unknown = new TowlineError("closed", "the client is closed")): Promise<void> {
    this.#closing.abort(reason);
    clearTimeout(this.#retry);
    // What the server may not have yet, such as the word that a suggestion was accepted, goes ahead of the close.
    this.session?.handleLoss();
    this.#lastWords = this.session?.pollBatch(performance.now());
    this.#link?.close();
    this.#draining.close();
    this.#setState({ status: "closed", failures: {} });
    await this.#goodbye;
    this.#options.dialer.close();
  }

  async #open(): Promise<Session> {
    const { signal } = this.#closing;
    signal.throwIfAborted();
    try {
      const opened = await this.#options.dialer.open(this.#options.kinds, signal);
      signal.throwIfAborted();
      return this.#adopt(opened);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = asTowlineError(thrown, "internal");
      this.#lost(error);
      throw error;
    }
  }

  #adopt(opened: OpenedSession): Session {
    const { dialer, accept } = this.#options;
    const openedAt = performance.now();
    const link: Link = new Link({
      ...opened,
      accept: (channel) => accept(channel, link.session),
      dropIdleConnections: () => dialer.dropIdleConnections(),
      status: (status) => (this.#link === link ? this.#linkChanged(status) : this.#waiter.wake()),
      draining: () => {
        if (this.#link !== link) return;
        if (performance.now() - openedAt > STEADY_MS) this.#setbacks = 0;
        this.#link = undefined;
        this.#draining.add(link);
        this.#waiter.wake();
        if (this.state.status !== "connecting") this.#reopenLater(Math.random() * MOVE_SPREAD_MS);
      },
      closed: (error) => {
        const pointless = link.session.closedByPeer || error.code === "unauthenticated";
        const close = (): Promise<void> => opened.sayGoodbye(link.session.closeBatch());
        const lastWords = this.#link === link && this.#lastWords;
        const say = (): Promise<void> => (lastWords ? opened.sayGoodbye(lastWords).then(close) : close());
        const goodbye = pointless ? undefined : say();
        this.#goodbye = this.#goodbye?.then(() => goodbye) ?? goodbye;
        this.#waiter.wake();
        if (this.#link !== link) return;
        if (performance.now() - openedAt > STEADY_MS) this.#setbacks = 0;
        if (!this.#opening) this.#lost(error);
      },
    });
    this.#link = link;
    this.#options.opened(link.session);
    return link.session;
  }

  #linkChanged({ carrier, failures }: LinkStatus): void {
    this.#waiter.wake();
    if (carrier) this.#setState({ status: "connected", carrier, failures });
    else if (this.state.status !== "connecting") this.#setState({ status: "reconnecting", failures });
  }

  #lost(error: TowlineError): void {
    this.#waiter.wake();
    if (this.#closing.signal.aborted || this.state.status === "connecting") return;
    // Asking for tokens in a loop could open one sign-in window after another.
    const retrying = error.code !== "unauthenticated";
    this.#setState({ status: retrying ? "reconnecting" : "disconnected", failures: {}, error });
    if (retrying) this.#reopenLater(0);
  }

  #reopenLater(extraMs: number): void {
    if (this.#closing.signal.aborted) return;
    const waitMs =
      Math.min(FIRST_BACKOFF_MS * 3 ** this.#setbacks++, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
    this.#retry = setTimeout(() => this.ready().catch(() => {}), waitMs + extraMs);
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

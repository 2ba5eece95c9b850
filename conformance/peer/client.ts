import { setTimeout as delay } from "node:timers/promises";
import { Code as CallCode, ConnectError } from "@connectrpc/connect";
import { MessageEncoding, type OpenResponse, type SessionKey } from "../../gen/towline/v1/session_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import { conceal } from "../secrets.js";
import { HarnessError, messageOf, Violation, type Watch } from "../watch.js";
import { Connections, type Endpoint } from "./connections.js";
import type { Break } from "./faults.js";
import { Mailbox } from "./mailbox.js";
import { carry, type Line, type Route } from "./routes.js";
import { PeerSession } from "./session.js";
import { type Wishes, wishedLimits, wishedTimers } from "./terms.js";
import { batchOf, type Terms } from "./wire.js";

export interface PeerClientOptions extends Wishes {
  readonly endpoint: Endpoint;
  readonly watch: Watch;
  /** The first is attached at once. Each switch moves on to the next, round and round. */
  readonly routes: readonly Route[];
}

/** What a completed `Open` gives. */
export interface Opened {
  readonly response: OpenResponse;
  readonly key: SessionKey;
  readonly terms: Terms;
}

const PING_MS = 250;
/** Pings without a reply after which an attachment is replaced. Doing so needlessly is harmless. */
const SILENT_PINGS = 8;
const MAX_BACKOFF_MS = 200;
const OPEN_ATTEMPTS = 8;
/** A path may swallow a reply or refuse a good token now and then, but such failures seldom pass. */
const OPEN_REFUSALS = 3;
const FAREWELL_MS = 1000;

/** Calls `Open`. A path may cut the call like any other, so that kind of failure is tried again. */
export async function openSession(endpoint: Endpoint, wishes: Wishes, patienceMs: number): Promise<Opened> {
  const { json = false } = wishes;
  const request = {
    versions: [1],
    kinds: wishes.kinds,
    limits: wishedLimits(wishes),
    timers: wishedTimers(wishes),
    messageEncoding: json ? MessageEncoding.JSON : MessageEncoding.BINARY,
  };
  let refusals = 0;
  for (let attempt = 1; ; attempt++) {
    const connections = new Connections(endpoint, json);
    const outcome = await connections.unary.open(request, { timeoutMs: patienceMs }).catch(ConnectError.from);
    connections.close();
    if (!(outcome instanceof Error)) {
      const { key, limits, timers } = outcome;
      if (!key || !limits || !timers || [limits, timers].some((all) => Object.values(all).includes(0))) {
        throw new Violation("SES-1", "a key and every limit and timer", "a reply to Open that lacks some");
      }
      conceal(key.secret);
      return { response: outcome, key, terms: { limits, timers, json } };
    }
    const refused = [CallCode.Unauthenticated, CallCode.DeadlineExceeded].includes(outcome.code);
    if ((refused && ++refusals === OPEN_REFUSALS) || attempt === OPEN_ATTEMPTS) {
      const hint = outcome.code === CallCode.Unauthenticated ? ". Is the token right?" : "";
      throw new HarnessError(`No session could be opened at ${endpoint.url}: ${outcome.message}${hint}`);
    }
    await delay(10 * attempt);
  }
}

/** The client that talks to a server under test. It is told its carriers, so it does not probe. */
export class PeerClient {
  readonly session: PeerSession;
  /** The routes down which a batch has come. */
  readonly carried = new Set<Route>();
  readonly #options: PeerClientOptions;
  readonly #key: SessionKey;
  readonly #timer: NodeJS.Timeout;
  /** The latest is the downlink. Earlier ones stay until it answers, so frames can come from both. */
  #lines: Line[] = [];
  #switches = 0;
  #attachments = 0;
  #pings = 0;
  #silentPings = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(options: PeerClientOptions, { key, terms }: Opened) {
    const { watch, fragments = false } = options;
    this.#options = options;
    this.#key = key;
    this.session = new PeerSession({ role: "client", terms, watch, fragments, sever: this.#sever });
    this.#timer = setInterval(() => this.#ping(), PING_MS);
    this.#attach();
  }

  static async open(options: PeerClientOptions): Promise<PeerClient> {
    return new PeerClient(options, await openSession(options.endpoint, options, options.watch.patienceMs));
  }

  async close(): Promise<void> {
    this.session.mayClose = true;
    this.session.stop();
    clearInterval(this.#timer);
    clearTimeout(this.#retry);
    this.#drop(this.#lines);
    const connections = new Connections(this.#options.endpoint);
    const request = { key: this.#key, attachment: this.#attachments, batch: { close: { code: Code.OK } } };
    // SES-19 is a courtesy: a server that misses it drops the session by itself.
    await connections.unary.append(request, { timeoutMs: FAREWELL_MS }).catch(() => {});
    connections.close();
  }

  #attach(): void {
    clearTimeout(this.#retry);
    const { endpoint, routes, watch, json = false } = this.#options;
    const route = routes[this.#switches % routes.length] ?? "poll";
    const attachment = ++this.#attachments;
    const line: Line = {
      connections: new Connections(endpoint, json),
      key: this.#key,
      attachment,
      json,
      mailbox: new Mailbox(),
      signals: () => batchOf({ ack: this.session.ack, choice: attachment }),
      receiveReply: (batch) => this.session.receive(batch),
      receive: (batch) => {
        if (line === this.#lines.at(-1)) {
          // Only a pong shows that both directions work. Polls go on ending while an `Append` is stuck.
          this.#silentPings = batch.pong > 0 ? 0 : this.#silentPings;
          this.#failures = 0;
          this.carried.add(route);
          this.#drop(this.#lines.slice(0, -1));
        }
        this.session.receive(batch);
      },
    };
    this.#lines.push(line);
    this.#silentPings = 0;
    this.session.attach(line.mailbox);
    carry(route, line)
      .catch((error: unknown) => {
        if (error instanceof Violation) {
          watch.fail(error);
        } else if (!line.connections.closed) {
          watch.trouble = `${route}: ${messageOf(error)}`;
        }
      })
      .then(() => this.#ended(line));
  }

  #ended(line: Line): void {
    const current = line === this.#lines.at(-1);
    this.#drop(current ? this.#lines : [line]);
    if (current && !this.session.closed) {
      this.#retry = setTimeout(() => this.#attach(), Math.min(MAX_BACKOFF_MS, 5 * this.#failures++));
    }
  }

  #drop(lines: readonly Line[]): void {
    this.#lines = this.#lines.filter((line) => !lines.includes(line));
    for (const line of lines) {
      line.mailbox.close();
      line.connections.close();
    }
  }

  #ping(): void {
    const line = this.#lines.at(-1);
    if (line && ++this.#silentPings > SILENT_PINGS) {
      this.#ended(line);
    } else {
      line?.mailbox.put({ ...line.signals(), ping: ++this.#pings });
    }
  }

  readonly #sever = (kind: Break): void => {
    if (kind === "cut") {
      this.#drop(this.#lines);
    } else if (kind === "hang-up") {
      this.#lines.at(-1)?.mailbox.close();
    } else {
      this.#switches++;
    }
    this.#attach();
  };
}

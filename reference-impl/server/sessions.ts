import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { create } from "@bufbuild/protobuf";
import {
  Carrier,
  type OpenRequest,
  type OpenResponse,
  OpenResponseSchema,
  type SessionKey,
} from "../../gen/towline/v1/session_pb.js";
import type { FoundSession } from "../carriers/http/caller.js";
import { LOST_SESSION } from "../carriers/hub.js";
import { Waiter } from "../exchanges/waiter.js";
import { TowlineError } from "../session/errors.js";
import type { Ledger } from "./accounts.js";
import type { HostOptions } from "./host.js";
import { ServedSession } from "./served-session.js";

const SECRET_BYTES = 16;
const DRAIN_CHECK_MS = 100;
const LOST: FoundSession = { port: LOST_SESSION, pollHoldMs: 1 };

/** What stands for a secret between nodes. */
export function digestOf(secret: Uint8Array): Uint8Array {
  return createHash("sha256").update(secret).digest();
}

function same(a: Uint8Array, b: Uint8Array): boolean {
  return a.length === b.length && timingSafeEqual(a, b);
}

function stopping(): TowlineError {
  return new TowlineError("unavailable", "the server is stopping");
}

/** The sessions that this process holds. */
export class Sessions {
  /** False once it is draining or closed. */
  accepting = true;
  readonly #options: HostOptions;
  readonly #ledger: Ledger;
  readonly #idPrefix: string;
  readonly #entries = new Map<string, ServedSession>();
  readonly #emptied = new Waiter();

  constructor(options: HostOptions, ledger: Ledger, idPrefix: string) {
    this.#options = options;
    this.#ledger = ledger;
    this.#idPrefix = idPrefix;
  }

  get size(): number {
    return this.#entries.size;
  }

  open(principal: string, request: OpenRequest, headers: IncomingHttpHeaders): OpenResponse {
    if (!this.accepting) throw stopping();
    const { monitor } = this.#ledger;
    const account = this.#ledger.admit(principal, this.size);
    const id = this.#idPrefix + randomBytes(12).toString("base64url");
    const entry = new ServedSession(account, randomBytes(SECRET_BYTES));
    const { reply } = entry.start(this.#options, request, this.#forget.bind(this, id, entry));
    this.#entries.set(id, entry);
    account.sessions.add(entry);
    entry.watch = monitor.opened(principal, id, headers);
    return create(OpenResponseSchema, {
      ...reply,
      key: { id, secret: entry.secret },
      carriers: [Carrier.DUPLEX, Carrier.SSE, Carrier.POLL],
    });
  }

  /** Another principal's session, or one with another secret, looks just like one that does not exist (SEC-3). */
  find(principal: string, key: SessionKey | undefined): FoundSession {
    const entry = key && this.#entries.get(key.id);
    return entry && same(key.secret, entry.secret) && entry.account.principal === principal ? entry : LOST;
  }

  /** The same, for a request that another node received. */
  findByDigest(principal: string, id: string, digest: Uint8Array): FoundSession {
    const entry = this.#entries.get(id);
    return entry && same(digest, digestOf(entry.secret)) && entry.account.principal === principal
      ? entry
      : LOST;
  }

  /** Sends every client elsewhere, and resolves when no session is left or `graceMs` has passed (DRN-1, DRN-2). */
  async drain(graceMs: number): Promise<void> {
    this.accepting = false;
    for (const { hub } of this.#entries.values()) hub.announceDraining();
    const startedAt = performance.now();
    const timer = setInterval(() => this.#emptied.wake(), DRAIN_CHECK_MS);
    for (let elapsed = 0; this.size > 0 && elapsed < graceMs; elapsed = performance.now() - startedAt) {
      // A client between carriers may have work to send, so it gets the time that it needs to find another.
      for (const entry of this.#entries.values())
        if (entry.idle && elapsed >= 2 * entry.hub.session.terms.timers.pingTimeoutMs)
          entry.hub.close(stopping());
      if (this.size > 0) await this.#emptied.wait();
    }
    clearInterval(timer);
  }

  close(): void {
    this.accepting = false;
    for (const { hub } of this.#entries.values()) hub.close(stopping());
  }

  #forget(id: string, entry: ServedSession, error: TowlineError): void {
    this.#entries.delete(id);
    entry.account.sessions.delete(entry);
    this.#ledger.monitor.closed(entry.account.principal, id, error);
    if (this.size === 0) this.#emptied.wake();
  }
}

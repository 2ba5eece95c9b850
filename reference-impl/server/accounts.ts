import type { ErrorSink } from "../exchanges/faults.js";
import { TowlineError } from "../session/errors.js";
import type { Monitor } from "./monitor.js";
import type { Quotas } from "./quotas.js";
import { Rate } from "./rate.js";
import type { ServedSession } from "./served-session.js";

/** Memory is audited each time that this share of a principal's quota has come in. */
const AUDITS_PER_QUOTA = 16;
/** About what a frame can come to hold beside its content. */
const FRAME_BYTES = 256;

interface Weighed {
  readonly session: ServedSession;
  readonly bytes: number;
}

/** What one principal is using. */
export class Account {
  readonly ledger: Ledger;
  readonly principal: string;
  readonly sessions = new Set<ServedSession>();
  readonly opens = new Rate();
  tasks = 0;
  /** What its running tasks and unrecorded diffs hold. They can outlive their session, so ending that frees nothing. */
  workBytes = 0;

  constructor(ledger: Ledger, principal: string) {
    this.ledger = ledger;
    this.principal = principal;
  }

  startTask(): void {
    const limit = this.ledger.quotas.tasksPerPrincipal;
    if (this.tasks >= limit) this.#refuse(`the limit of ${limit} tasks for one principal is reached`);
    this.tasks++;
  }

  startWork(bytes: number): void {
    const limit = this.ledger.quotas.heldBytesPerPrincipal;
    if (this.workBytes + bytes > limit)
      this.#refuse(`the principal's requests would hold more than ${limit} bytes`);
    this.workBytes += bytes;
  }

  #refuse(reason: string): never {
    const error = exhausted(reason);
    this.ledger.monitor.refused(error, this.principal);
    throw error;
  }
}

function exhausted(message: string, retryAfterMs?: number): TowlineError {
  return new TowlineError("resource_exhausted", message, { retryAfterMs });
}

/** Ends the heaviest of `sessions` until the rest are within `limit`, and returns what those hold. */
function shed(sessions: readonly ServedSession[], total: number, limit: number, whose: string): number {
  let left = total;
  const weighed: Weighed[] = sessions.map((session) => ({ session, bytes: session.footprint }));
  for (const { session, bytes } of weighed.sort((a, b) => b.bytes - a.bytes)) {
    if (left <= limit) break;
    session.expel(`${whose} sessions hold more than ${limit} bytes, and this one holds the most`);
    left -= bytes;
  }
  return left;
}

/** Every principal's account, and the quotas that bind them (LIM-9). */
export class Ledger {
  readonly quotas: Quotas;
  readonly monitor: Monitor;
  readonly onError: ErrorSink;
  /** What all sessions held at the last audit. */
  heldBytes = 0;
  readonly #accounts = new Map<string, Account>();
  /** How much more may come in before the next audit. */
  #allowance = 0;

  constructor(quotas: Quotas, monitor: Monitor, onError: ErrorSink) {
    this.quotas = quotas;
    this.monitor = monitor;
    this.onError = onError;
  }

  /** The account that a new session goes on, beside `sessionCount` others. Throws if there is no room for it. */
  admit(principal: string, sessionCount: number): Account {
    const { sessions, sessionsPerPrincipal, opensPerSecond } = this.quotas;
    if (sessionCount >= sessions)
      throw exhausted(`the server's limit of ${sessions} sessions is reached`, 1000);
    const account = this.#accounts.get(principal) ?? new Account(this, principal);
    this.#accounts.set(principal, account);
    if (account.sessions.size >= sessionsPerPrincipal)
      throw exhausted(`the limit of ${sessionsPerPrincipal} sessions for one principal is reached`);
    if (!account.opens.allows(1, opensPerSecond, performance.now()))
      throw exhausted(`one principal may open ${opensPerSecond} sessions a second`, 1000);
    return account;
  }

  /** Frames have come in. Counting these and auditing now and then is far cheaper than tracking each byte's life. */
  received(bytes: number, frames: number): void {
    this.#allowance -= bytes + frames * FRAME_BYTES;
    if (this.#allowance < 0) this.audit();
  }

  /** Brings memory within the quotas at the cost of the heaviest sessions, and forgets accounts that are not in use. */
  audit(): void {
    const { heldBytes, heldBytesPerPrincipal } = this.quotas;
    const now = performance.now();
    this.#allowance = Math.min(heldBytes, heldBytesPerPrincipal) / AUDITS_PER_QUOTA;
    let total = 0;
    for (const { principal, sessions, tasks, workBytes, opens } of this.#accounts.values()) {
      if (sessions.size + tasks + workBytes === 0 && opens.isRested(now)) this.#accounts.delete(principal);
      let held = 0;
      for (const session of sessions) held += session.footprint;
      if (held > heldBytesPerPrincipal)
        held = shed([...sessions], held, heldBytesPerPrincipal, "the principal's");
      total += held;
    }
    if (total > heldBytes) {
      const all = [...this.#accounts.values()].flatMap(({ sessions }) => [...sessions]);
      total = shed(all, total, heldBytes, "the server's");
    }
    this.heldBytes = total;
  }
}

import { getHeapStatistics } from "node:v8";
import { TowlineError } from "../session/errors.js";

/** What one process grants in all, and to each principal. A session's own bounds are its `Limits`. */
export interface Quotas {
  /** Sessions in all. The default is one for each 32 KiB of the heap's limit. */
  readonly sessions: number;
  /** The default is half of `sessions`. */
  readonly sessionsPerPrincipal: number;
  /** Task handlers that have not returned, cancelled or not. The default is `sessionsPerPrincipal`. */
  readonly tasksPerPrincipal: number;
  /** Memory for messages, frames, documents, and requests that are being worked on. The default is a third of the heap's limit. */
  readonly heldBytes: number;
  /** The default is half of `heldBytes`. */
  readonly heldBytesPerPrincipal: number;
  /** `Open` calls of one principal, with a burst of ten seconds' worth. The default is 2,000. */
  readonly opensPerSecond: number;
  /** Signals of one session that move nothing on, with a burst of ten seconds' worth. The default is 10,000. */
  readonly signalsPerSecond: number;
  /** Requests that are not yet authenticated and read. The default is one for each 128 KiB of the heap's limit. */
  readonly pendingRequests: number;
  /** Bytes of unfinished request bodies and envelopes. The default is an eighth of the heap's limit. */
  readonly pendingBytes: number;
  /** How long a request has to be authenticated and to deliver its first message. The default is 30,000. */
  readonly pendingMs: number;
}

/** Fills in the defaults. With `onePrincipal`, that principal may have all there is. */
export function settleQuotas(own: Partial<Quotas> = {}, onePrincipal = false): Quotas {
  const heap = getHeapStatistics().heap_size_limit;
  const share = (total: number): number => (onePrincipal ? total : Math.ceil(total / 2));
  const { sessions = Math.floor(heap / 2 ** 15), heldBytes = Math.floor(heap / 3) } = own;
  const { sessionsPerPrincipal = share(sessions) } = own;
  const quotas: Quotas = {
    sessions,
    sessionsPerPrincipal,
    tasksPerPrincipal: own.tasksPerPrincipal ?? sessionsPerPrincipal,
    heldBytes,
    heldBytesPerPrincipal: own.heldBytesPerPrincipal ?? share(heldBytes),
    opensPerSecond: own.opensPerSecond ?? 2000,
    signalsPerSecond: own.signalsPerSecond ?? 10_000,
    pendingRequests: own.pendingRequests ?? Math.floor(heap / 2 ** 17),
    pendingBytes: own.pendingBytes ?? Math.floor(heap / 8),
    pendingMs: own.pendingMs ?? 30_000,
  };
  for (const [name, value] of Object.entries(own)) {
    if (!Object.hasOwn(quotas, name)) {
      const names = Object.keys(quotas).join(", ");
      throw new TowlineError("invalid_argument", `there is no quota named ${name}. There are: ${names}`);
    }
    if (value !== undefined && !(value > 0))
      throw new TowlineError("invalid_argument", `the quota ${name} has to be a number above 0`);
  }
  return quotas;
}

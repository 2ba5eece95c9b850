import type { Writable } from "node:stream";
import { endReply, type NodeRequest, type NodeResponse } from "../carriers/http/reply.js";
import { TowlineError } from "../session/errors.js";
import type { Monitor } from "./monitor.js";
import type { Quotas } from "./quotas.js";

/** How long a refusal has to reach its client before the request is cut. */
const LINGER_MS = 250;

/** One HTTP request, from its arrival until its reply has left. */
export interface Request {
  readonly request: NodeRequest;
  readonly response: NodeResponse;
  /** What it holds of an unfinished message. */
  heldBytes: number;
}

function cut({ request }: Request): void {
  ("stream" in request ? request.stream : request.socket).destroy();
}

/**
 * Bounds the requests that no session answers for: those not yet authenticated and read, and those whose reply has
 * ended but is not being taken. The oldest or heaviest make room, so a slow flood cannot lock others out (LIM-11).
 */
export class Requests {
  readonly #quotas: Quotas;
  readonly #monitor: Monitor;
  /** Since when each has been pending, oldest first. */
  readonly #pending = new Map<Request, number>();
  /** Those that have reached a session. */
  readonly #served = new Set<Request>();
  readonly #holding = new Set<Request>();
  #heldBytes = 0;

  constructor(quotas: Quotas, monitor: Monitor) {
    this.#quotas = quotas;
    this.#monitor = monitor;
  }

  add(request: NodeRequest, response: NodeResponse): Request {
    const entry = { request, response, heldBytes: 0 };
    (response as Writable).on("close", this.#remove.bind(this, entry));
    this.#wait(entry);
    return entry;
  }

  /** The request has delivered its first message. Throws if it was refused meanwhile. */
  served(entry: Request): void {
    if (!this.#pending.delete(entry)) throw new TowlineError("unavailable", "the request is over");
    this.#served.add(entry);
    this.hold(entry, 0);
  }

  hold(entry: Request, bytes: number): void {
    if (bytes > 0 && !this.#pending.has(entry) && !this.#served.has(entry)) return;
    this.#heldBytes += bytes - entry.heldBytes;
    entry.heldBytes = bytes;
    if (bytes === 0) this.#holding.delete(entry);
    else this.#holding.add(entry);
    if (bytes === 0 || this.#heldBytes <= this.#quotas.pendingBytes) return;
    const heaviest = [...this.#holding].reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
    this.#refuse(heaviest, `unfinished requests hold more than ${this.#quotas.pendingBytes} bytes`);
  }

  /** Ends the requests that have been pending for too long. */
  sweep(): void {
    const { pendingMs } = this.#quotas;
    for (const entry of this.#served) {
      if (!entry.response.writableEnded) continue;
      this.#served.delete(entry);
      this.#wait(entry);
    }
    const now = performance.now();
    for (const [entry, since] of this.#pending) {
      if (now - since < pendingMs) break;
      this.#refuse(entry, `the request's first message did not come within ${pendingMs} ms`);
    }
  }

  #wait(entry: Request): void {
    const limit = this.#quotas.pendingRequests;
    if (this.#pending.set(entry, performance.now()).size <= limit) return;
    const [oldest = entry] = this.#pending.keys();
    this.#refuse(oldest, `more than ${limit} requests are waiting to be read`);
  }

  #refuse(entry: Request, reason: string): void {
    const { request, response } = entry;
    this.#remove(entry);
    request.pause();
    if (!response.writableEnded) {
      const error = new TowlineError("resource_exhausted", reason);
      this.#monitor.refused(error);
      if (request.httpVersionMajor < 2 && !response.headersSent) response.setHeader("connection", "close");
      endReply(request, response, error);
    }
    setTimeout(cut, LINGER_MS, entry).unref();
  }

  #remove(entry: Request): void {
    this.#pending.delete(entry);
    this.#served.delete(entry);
    this.hold(entry, 0);
  }
}

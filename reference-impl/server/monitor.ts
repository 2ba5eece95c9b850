import type { IncomingHttpHeaders } from "node:http";
import type { TowlineError } from "../session/errors.js";
import type { Watch } from "./agent-session.js";
import type { Logger } from "./log.js";

/** Measures a server. `openTelemetry()` makes one. */
export interface Telemetry {
  /** Starts on a session, given the headers of its `Open`. Returns what follows its exchanges. */
  opened(principal: string, session: string, headers: IncomingHttpHeaders): Watch;
  closed(code: string): void;
  refused(code: string): void;
  /** Takes a function that gives the bytes that sessions hold, or nothing once the server is closed. */
  observeHeld(read: (() => number) | undefined): void;
}

const QUIET_MS = 1000;

/** Tells the log and the telemetry what happens. It passes on codes and our own words, and never a peer's text. */
export class Monitor {
  readonly logger: Logger;
  readonly telemetry: Telemetry | undefined;
  /** For each code, when it was last logged, and how many refusals have gone unlogged since. */
  readonly #refusals = new Map<string, { at: number; count: number }>();

  constructor(logger: Logger, telemetry: Telemetry | undefined) {
    this.logger = logger;
    this.telemetry = telemetry;
  }

  opened(principal: string, session: string, headers: IncomingHttpHeaders): Watch | undefined {
    this.logger.debug({ principal, session }, "session opened");
    return this.telemetry?.opened(principal, session, headers);
  }

  closed(principal: string, session: string, { code }: TowlineError): void {
    this.logger.debug({ principal, session, code }, "session closed");
    this.telemetry?.closed(code);
  }

  /** Logs each code once a second at most, so that a flood of requests is not a flood of lines. */
  refused({ code, message }: TowlineError, principal?: string): void {
    this.telemetry?.refused(code);
    const now = performance.now();
    const last = this.#refusals.get(code) ?? { at: -Infinity, count: 0 };
    this.#refusals.set(code, last);
    last.count++;
    if (now - last.at < QUIET_MS) return;
    const overLimit = code === "resource_exhausted";
    const fields = { code, count: last.count, principal, reason: overLimit ? message : undefined };
    this.logger[overLimit ? "warn" : "info"](fields, "refused");
    last.at = now;
    last.count = 0;
  }
}

import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { FRAGMENT_BYTES } from "../session/batch.js";
import { type ErrorCode, TowlineError } from "../session/errors.js";
import type { Timers } from "../session/terms.js";
import { Attempt } from "./attempt.js";
import type { Carrier, CarrierName } from "./carrier.js";
import { Driver, type DriverOptions } from "./driver.js";
import { Progress } from "./progress.js";
import { Standing } from "./standing.js";
import { Throttle } from "./throttle.js";

/** The head start that a carrier gets over the next one down. */
const STAGGER_MS = 30;

/** An attachment that breaks sooner than this has been of no use, even if it was proven. */
const USEFUL_LIFE_MS = 150;

/** Failures that trying again will not cure, on a path that has never worked. */
const LASTING: ReadonlySet<ErrorCode> = new Set(["no_http2", "unimplemented", "proxy_auth_unsupported"]);

export interface LinkStatus {
  /** The downlink's carrier. Absent while no attachment has answered. */
  readonly carrier: CarrierName | undefined;
  /** Why each carrier that is out of use last failed. */
  readonly failures: Partial<Record<CarrierName, TowlineError>>;
}

export interface LinkOptions extends DriverOptions {
  /** Best first. */
  readonly carriers: readonly Carrier[];
  /** A first guess at the round trip. */
  readonly roundTripMs: number;
  /** Called after each pong, and when the status may have changed. */
  readonly status: (status: LinkStatus) => void;
  /** Called when the pooled connections may be dead, or will not be needed. */
  readonly dropIdleConnections: () => void;
  /** Called each time that the server says that it is draining (DRN-1). */
  readonly draining?: () => void;
}

/** The client's side of a session: finds the best carrier that works, watches it, and replaces it (CAR-13 to LIV-5). */
export class Link extends Driver {
  readonly #options: LinkOptions;
  readonly #timers: Timers;
  readonly #standings: readonly Standing[];
  /** At most one for each carrier. */
  readonly #attempts = new Map<Standing, Attempt>();
  readonly #progress: Progress;
  readonly #throttle: Throttle;
  #downlink: Attempt | undefined;
  #attachments = 0;
  #choice = 0;
  #roundTripMs: number;
  /** The most frame weight in one upload. It shrinks when the path refuses large ones. */
  #uploadBytes = Infinity;
  #everAnswered = false;
  #statusChanged = false;

  constructor(options: LinkOptions) {
    super("client", options);
    this.#options = options;
    this.#timers = options.terms.timers;
    this.#roundTripMs = options.roundTripMs;
    this.#standings = options.carriers.map((carrier, index) => new Standing(carrier, index, this.#timers));
    this.#progress = new Progress(this.session, performance.now());
    this.#throttle = new Throttle(this.#timers.resendMs / 8);
    this.wake();
  }

  /** Whether a recent ping, sent since any sleep, has shown that the server holds the session. If not, sends one (TOL-3). */
  confirmed(): boolean {
    const age = Date.now() - (this.#downlink?.confirmedDate ?? -Infinity);
    if (age >= 0 && age <= this.#timers.heartbeatMs + this.#timers.pingTimeoutMs) return true;
    if (this.#downlink?.pingAt === Infinity) this.#downlink.pingDue = true;
    this.wake();
    return false;
  }

  protected flush(now: number): number {
    let deadline = Math.min(this.#startAttempts(now), this.#giveUpAt());
    for (const attempt of this.#attempts.values()) {
      if (now >= this.#pingAt(attempt)) attempt.pingDue = true;
      this.#send(attempt, now);
      this.#progress.update(now);
      deadline = Math.min(deadline, this.#pingAt(attempt), this.#silentAt(attempt), this.#stalledAt(attempt));
    }
    if (this.#statusChanged) this.#report();
    return now < this.#throttle.readyAt ? Math.min(deadline, this.#throttle.readyAt) : deadline;
  }

  protected expire(now: number, overslept: boolean): void {
    if (overslept) this.#forgive(now);
    for (const attempt of this.#attempts.values()) {
      const { name } = attempt.standing.carrier;
      if (now >= this.#silentAt(attempt)) {
        const what = attempt.proven
          ? "fell silent"
          : "got no answer, so something on the path may be buffering it";
        this.#fail(attempt, new TowlineError("no_answer", `${name} ${what}`), true);
      } else if (now >= this.#stalledAt(attempt)) {
        this.#fail(attempt, new TowlineError("no_progress", `${name} stopped getting frames through`), true);
      }
    }
    if (now >= this.#giveUpAt()) this.#giveUp();
  }

  protected stop(): void {
    for (const attempt of this.#attempts.values()) this.#drop(attempt);
  }

  /** Starts the attempts that are due, and returns when the next one is. */
  #startAttempts(now: number): number {
    const proven = this.#downlink?.proven ? this.#downlink.standing : undefined;
    if (proven && proven.rank(now) === 0) return Infinity;
    let deadline = Infinity;
    let turnAt = -Infinity;
    for (const standing of this.#standings.toSorted((a, b) => a.rank(now) - b.rank(now))) {
      deadline = Math.min(deadline, standing.rankChangesAt(now));
      if (proven && standing.rank(now) >= proven.rank(now)) continue;
      let attempt = this.#attempts.get(standing);
      if (!attempt) {
        const at = Math.max(standing.retryAt(proven !== undefined), turnAt);
        if (now >= at) attempt = this.#start(standing, now);
        else deadline = Math.min(deadline, at);
        // A carrier that is about to be tried keeps its head start. One that is backing off holds nobody up.
        if (!attempt && (at === turnAt || (standing.reliable && at < now + STAGGER_MS)))
          turnAt = at + STAGGER_MS;
      }
      if (attempt) turnAt = Math.max(turnAt, attempt.startedAt + STAGGER_MS);
    }
    return deadline;
  }

  #start(standing: Standing, now: number): Attempt {
    const attempt = new Attempt(standing, now);
    this.#attempts.set(standing, attempt);
    standing.started(now);
    // A carrier that worked until its connection broke is chosen in its first request, which saves a round trip.
    if (standing.reliable && !this.#downlink) this.#choose(attempt, now);
    const batch = this.#signals(attempt);
    attempt.ping(batch, now);
    attempt.attachment = standing.carrier.attach(++this.#attachments, batch, {
      receive: (received) => this.#receive(attempt, received),
      acknowledge: (received) => this.#take(attempt, received, performance.now()),
      drain: () => this.wake(),
      fail: (error) => this.#fail(attempt, error, false),
      signals: () => this.#signals(attempt),
    });
    return attempt;
  }

  #signals(attempt: Attempt): Batch {
    const batch = this.session.ackBatch();
    if (attempt === this.#downlink) batch.choice = this.#choice;
    return batch;
  }

  #send(attempt: Attempt, now: number): void {
    const chosen = attempt === this.#downlink;
    // A batch on `duplex` is no request of its own.
    const gapMs = attempt.standing.carrier.name === "duplex" ? 0 : this.#throttle.gapMs(now);
    while (attempt.attachment) {
      const { writable, takesUrgent } = attempt.attachment;
      const fullBytes = Math.min(gapMs > 0 ? Infinity : this.session.streamBatchBytes, this.#uploadBytes);
      const open = chosen && (writable || takesUrgent) && now >= this.#throttle.readyAt;
      let batch = open ? this.session.pollBatch(now, writable ? fullBytes : 0) : undefined;
      if (batch && gapMs > 0) this.#throttle.readyAt = now + gapMs;
      if (attempt.pingDue) {
        batch ??= this.session.ackBatch();
        if (chosen) batch.choice = this.#choice;
        attempt.ping(batch, now);
      }
      if (!batch) return;
      attempt.attachment.send(batch);
    }
  }

  #receive(attempt: Attempt, batch: Batch): void {
    const now = performance.now();
    const wasProven = attempt.proven;
    if (batch.draining) this.#options.draining?.();
    const roundTripMs = batch.pong > 0 ? attempt.handlePong(batch.pong, now) : undefined;
    this.#progress.peerSent = Math.max(this.#progress.peerSent, batch.sent);
    if (this.#take(attempt, batch, now)) attempt.lifeAt = now;
    if (roundTripMs === undefined || !attempt.attachment) return;
    this.#roundTripMs = roundTripMs;
    this.#everAnswered = true;
    if (attempt === this.#downlink) this.session.handleRoundTrip(roundTripMs);
    if (attempt === this.#downlink && this.#progress.stalledSince === Infinity) {
      this.#progress.at = now;
      if (wasProven) attempt.standing.progressed();
    }
    if (!wasProven && attempt.proven) attempt.standing.proven();
    if (!wasProven) this.#select(now);
    // Ahead of the next step, so that a request which waits for a carrier leaves in one batch with the choice.
    if (!this.session.error) this.#report();
  }

  /** Returns whether the batch moved the session on. */
  #take(attempt: Attempt, batch: Batch, now: number): boolean {
    this.handleBatch(batch, now);
    const progressed = this.#progress.update(now);
    if (progressed) attempt.standing.progressed();
    return progressed;
  }

  /** Chooses the best proven attachment or, failing that, the best that has answered (CAR-13). */
  #select(now: number): void {
    this.#statusChanged = true;
    const best = [...this.#attempts.values()]
      .filter((attempt) => attempt.answered)
      .sort((a, b) => Number(b.proven) - Number(a.proven) || a.standing.rank(now) - b.standing.rank(now))[0];
    if (!best) return;
    if (best !== this.#downlink) this.#choose(best, now);
    if (!best.proven) return;
    for (const other of this.#attempts.values()) {
      if (other.standing.rank(now) > best.standing.rank(now)) this.#drop(other);
    }
    // `duplex` has a connection of its own, so the pooled ones would only take up the server's memory.
    if (best.standing.carrier.name === "duplex") this.#options.dropIdleConnections();
  }

  #choose(attempt: Attempt, now: number): void {
    this.#downlink = attempt;
    this.#choice++;
    attempt.pingDue = true;
    this.session.handleNewPath();
    this.#progress.forgive(now);
  }

  #drop(attempt: Attempt): void {
    attempt.attachment?.close();
    attempt.attachment = undefined;
    this.#attempts.delete(attempt.standing);
    if (attempt === this.#downlink) this.#downlink = undefined;
  }

  #fail(attempt: Attempt, error: TowlineError, silent: boolean): void {
    if (!attempt.attachment) return;
    const now = performance.now();
    const { answered, proven } = attempt;
    // What broke this connection may have broken the pooled ones, and finding that out would cost a try.
    if (attempt === this.#downlink && (silent || error.code === "connection_lost"))
      this.#options.dropIdleConnections();
    if (attempt === this.#downlink) this.#throttle.failed(error, now);
    if (error.code === "upload_too_large") {
      this.#uploadBytes = Math.max(
        Math.min(this.#uploadBytes, this.session.streamBatchBytes) / 2,
        FRAGMENT_BYTES,
      );
    }
    // A cut that held nothing up, such as that of an idle connection, is no reason to back off.
    const harmless = proven && !silent && this.#progress.stalledSince === Infinity;
    if (harmless && now - attempt.startedAt > USEFUL_LIFE_MS) attempt.standing.progressed();
    this.#drop(attempt);
    const frames = this.session.acked + this.session.received;
    attempt.standing.failed({ error, answered, proven, silent, frames }, now);
    this.#select(now);
    const hopeless =
      !this.#everAnswered && this.#standings.every(({ error }) => error && LASTING.has(error.code));
    if (error.code === "unauthenticated") this.session.close(error);
    else if (hopeless) this.#giveUp();
    this.wake();
  }

  /** When the attempt is next to be pinged (LIV-1, LIV-2). */
  #pingAt(attempt: Attempt): number {
    if (attempt.pingAt !== Infinity) return Infinity;
    const { heartbeatMs, pingAfterMs } = this.#timers;
    // A little early, so that the heartbeat is never late.
    const heartbeatAt = attempt.pongAt + 0.9 * heartbeatMs;
    return this.session.busy ? Math.min(heartbeatAt, attempt.lifeAt + pingAfterMs) : heartbeatAt;
  }

  #timeoutMs(attempt: Attempt): number {
    return Math.max(this.#timers.pingTimeoutMs, 4 * this.#roundTripMs) * attempt.standing.patience;
  }

  /** When the attempt will have been silent for too long after a ping (LIV-3). */
  #silentAt(attempt: Attempt): number {
    return Math.max(attempt.pingAt, attempt.lifeAt) + this.#timeoutMs(attempt);
  }

  /** When frames, or a ping among other traffic, will have failed to get through for too long (LIV-4). */
  #stalledAt(attempt: Attempt): number {
    if (attempt !== this.#downlink) return Infinity;
    const since = Math.min(this.#progress.stalledSince, attempt.pingAt);
    return since + Math.max(4 * this.#timers.resendMs, 2 * this.#timeoutMs(attempt));
  }

  #giveUpAt(): number {
    return (
      this.#progress.at + (this.#everAnswered ? this.#timers.resumeWindowMs : this.#timers.unusedTimeoutMs)
    );
  }

  /** We were asleep, so silence proves nothing yet, and the pooled connections are probably dead (LIV-5). */
  #forgive(now: number): void {
    this.#options.dropIdleConnections();
    this.#progress.forgive(now);
    this.#progress.at += Math.max(0, now + 4 * this.#timers.pingTimeoutMs - this.#giveUpAt());
    for (const attempt of this.#attempts.values()) {
      attempt.wake(now);
    }
  }

  #giveUp(): void {
    const errors = this.#standings.flatMap(({ error }) => error ?? []);
    const cause = errors.at(-1);
    const reasons = [...new Set(errors.map(({ message }) => message))].join("; ") || "nothing got through";
    const telling = cause?.code === "intercepted" || cause?.code === "proxy_credentials";
    const code = this.#everAnswered && !telling ? "no_progress" : (cause?.code ?? "no_answer");
    this.session.close(new TowlineError(code, `no carrier works: ${reasons}`, { cause }));
  }

  #report(): void {
    this.#statusChanged = false;
    const chosen = this.#downlink?.answered ? this.#downlink.standing : undefined;
    const failures: LinkStatus["failures"] = {};
    for (const standing of this.#standings) {
      if (standing.error && standing !== chosen) failures[standing.carrier.name] = standing.error;
    }
    this.#options.status({ carrier: chosen?.carrier.name, failures });
  }
}

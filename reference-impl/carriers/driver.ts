import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { afterTurn } from "../runtime/platform.js";
import type { Channel } from "../session/channel.js";
import type { Role } from "../session/channel-table.js";
import type { TowlineError } from "../session/errors.js";
import { Session } from "../session/session.js";
import { MAX_DELAY_MS, type Terms } from "../session/terms.js";

export interface DriverOptions {
  readonly terms: Terms;
  /** Called with each channel that the peer opens. */
  readonly accept: (channel: Channel) => void;
  /** Called once, after every channel has been told. */
  readonly closed: (error: TowlineError) => void;
}

/** Runs a session on the real clock. All that is queued in one turn of the event loop leaves together (CHN-13). */
export abstract class Driver {
  readonly session: Session;
  readonly #closed: (error: TowlineError) => void;
  #stepQueued = false;
  #stopped = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timerAt = Infinity;
  /** The wall clock's reading at `#timerAt`, if the machine stays awake. */
  #timerDate = 0;

  constructor(role: Role, { terms, accept, closed }: DriverOptions) {
    this.session = new Session({ role, terms, accept, wake: () => this.wake() });
    this.#closed = closed;
  }

  /** Ends the session, and tells the peer if an attachment allows. */
  close(error?: TowlineError): void {
    this.session.close(error);
    this.#step();
  }

  /** Sends what is due, and returns when the subclass next needs `expire`. */
  protected abstract flush(now: number): number;

  /** A deadline may have passed. `overslept` means that this process was not running for a while (LIV-5). */
  protected abstract expire(now: number, overslept: boolean): void;

  /** The session is over: lets go of the attachments. */
  protected abstract stop(): void;

  protected handleBatch(batch: Batch, now: number): void {
    this.session.handleBatch(batch, now);
    this.wake();
    this.session.dispatch();
  }

  protected wake(): void {
    if (this.#stepQueued) return;
    this.#stepQueued = true;
    // Any sooner, and a peer on a port, or a producer that waits only for ticks, could keep the loop from turning.
    afterTurn(this.#queuedStep);
  }

  readonly #queuedStep = (): void => {
    this.#stepQueued = false;
    this.#step();
  };

  #step(): void {
    if (this.#stopped) return;
    const now = performance.now();
    const deadline = this.session.error ? Infinity : this.flush(now);
    this.session.dispatch();
    if (!this.session.error) {
      this.#setTimer(Math.min(deadline, this.session.deadline), now);
    } else if (!this.#stopped) {
      this.#stopped = true;
      clearTimeout(this.#timer);
      this.stop();
      this.#closed(this.session.error);
    }
  }

  /** Deadlines mostly move later, so a timer that is too early is left to fire, which is cheaper than moving it. */
  #setTimer(at: number, now: number): void {
    if (at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    const delay = Math.min(Math.max(1, Math.ceil(at - now)), MAX_DELAY_MS);
    this.#timerAt = Math.min(Math.max(at, now), now + delay);
    this.#timerDate = Date.now() + delay;
    this.#timer = setTimeout(() => this.#fire(), delay);
  }

  #fire(): void {
    const now = performance.now();
    // The monotonic clock stands still while some systems sleep, and the wall clock does not.
    const lateMs = Math.max(now - this.#timerAt, Date.now() - this.#timerDate);
    this.#timerAt = Infinity;
    this.session.handleTimeout(now);
    if (!this.session.error) this.expire(now, lateMs > this.session.terms.timers.pingTimeoutMs / 2);
    this.#step();
  }
}

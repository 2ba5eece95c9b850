import type { Session } from "../session/session.js";

/** Watches whether frames are getting through, in each direction, whatever the pings say (LIV-4). */
export class Progress {
  /** When a frame last got through, or a pong showed that none was outstanding. */
  at: number;
  /** The highest sequence number that the server says it has given. */
  peerSent = 0;
  readonly #session: Session;
  #acked = 0;
  #received = 0;
  /** Since when frames have been outstanding with none getting through, or `Infinity`. */
  #upSince = Infinity;
  #downSince = Infinity;

  constructor(session: Session, now: number) {
    this.#session = session;
    this.at = now;
  }

  get stalledSince(): number {
    return Math.min(this.#upSince, this.#downSince);
  }

  /** Looks at the session again, and returns whether any frame has got through since the last look. */
  update(now: number): boolean {
    const { sent, acked, received } = this.#session;
    const up = acked > this.#acked;
    const down = received > this.#received;
    this.#acked = acked;
    this.#received = received;
    this.#upSince = sent === acked ? Infinity : Math.min(up ? now : this.#upSince, now);
    this.#downSince = this.peerSent <= received ? Infinity : Math.min(down ? now : this.#downSince, now);
    if (up || down) this.at = now;
    return up || down;
  }

  /** Gives a new downlink, or an old one after sleep, the full time to get frames through. */
  forgive(now: number): void {
    if (this.#upSince !== Infinity) this.#upSince = now;
    if (this.#downSince !== Infinity) this.#downSince = now;
  }
}

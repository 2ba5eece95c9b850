import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { Attachment } from "./carrier.js";
import type { Standing } from "./standing.js";

/** How many pongs prove an attachment. The second finds paths that pass only the first write. */
const PROVING_PONGS = 2;

/** One attachment as the client judges it: its pings, and how far they have proved it. */
export class Attempt {
  readonly standing: Standing;
  readonly startedAt: number;
  attachment: Attachment | undefined;
  /** When it last showed life. */
  lifeAt: number;
  /** When the unanswered ping left, or `Infinity` if there is none. */
  pingAt = Infinity;
  /** When the latest pong came. */
  pongAt: number;
  pingDue = true;
  /** When the latest answered ping left, by the wall clock, which runs on during sleep. */
  confirmedDate = -Infinity;
  #pingDate = 0;
  #ping = 0;
  #pongs = 0;

  constructor(standing: Standing, now: number) {
    this.standing = standing;
    this.startedAt = now;
    this.lifeAt = now;
    this.pongAt = now;
  }

  get answered(): boolean {
    return this.#pongs > 0;
  }

  get proven(): boolean {
    return this.#pongs >= PROVING_PONGS;
  }

  /** Puts a new ping in `batch`. Pongs for earlier ones no longer count. */
  ping(batch: Batch, now: number): void {
    batch.ping = ++this.#ping;
    this.pingAt = now;
    this.#pingDate = Date.now();
    this.pingDue = false;
  }

  /** After sleep, what was known is out of date, and a ping that is still unanswered gets its full time again. */
  wake(now: number): void {
    this.confirmedDate = -Infinity;
    this.#pingDate = -Infinity;
    if (this.pingAt === Infinity) this.pingDue = true;
    else this.pingAt = now;
  }

  /** Returns the round trip if `pong` answers the latest ping. */
  handlePong(pong: number, now: number): number | undefined {
    if (pong !== this.#ping || this.pingAt === Infinity) return undefined;
    const roundTripMs = now - this.pingAt;
    this.pingAt = Infinity;
    this.confirmedDate = this.#pingDate;
    this.pongAt = now;
    this.lifeAt = now;
    this.#pongs++;
    this.pingDue ||= !this.proven;
    return roundTripMs;
  }
}

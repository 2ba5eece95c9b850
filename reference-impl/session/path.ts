import { FRAGMENT_BYTES } from "./batch.js";

const INITIAL_WINDOW_BYTES = 64 * 1024;
const MIN_WINDOW_BYTES = 16 * 1024;
/** The queueing delay that we put up with on a short path, in exchange for keeping it full. */
const MIN_SLACK_MS = 20;
/** Over how many of the shortest round trips a window is spread. Timers cannot keep a shorter gap than the least. */
const PACE = 1.25;
const MIN_GAP_MS = 3;
const MAX_GAP_MS = 100;

/**
 * What acknowledgements have shown of the path, and the window that follows from it (LIM-2).
 *
 * The window is what the path delivers in its shortest round trip plus some slack. That keeps the link busy
 * while its queue stays short, so a cancel or a keystroke is never far behind a bulk transfer.
 */
export class Path {
  /** The weight of bulk frames that may be in flight. */
  window = INITIAL_WINDOW_BYTES;
  /** The latest round trip of a full window, or 0. */
  loadedRoundTripMs = 0;
  /** When more bulk frames may leave. */
  pacedUntil = -Infinity;
  #minRoundTripMs = Infinity;
  /** When the window last held back a frame. Samples from other times measure the application, not the path. */
  #limitedAt = -Infinity;
  #delivered = true;

  limited(now: number): void {
    this.#limitedAt = now;
  }

  /**
   * Spreads the window over the round trip. Uploads that leave together, on connections of their own, share the link
   * and end together, and it then stands idle until their replies are back.
   */
  pace(bytes: number, now: number): void {
    const gapMs = (PACE * this.#minRoundTripMs * bytes) / this.window;
    if (gapMs >= MIN_GAP_MS && gapMs < Infinity) this.pacedUntil = now + Math.min(gapMs, MAX_GAP_MS);
  }

  /** Something has gone there and back in `ms`. */
  roundTrip(ms: number): void {
    this.#minRoundTripMs = Math.min(this.#minRoundTripMs, ms);
  }

  /** A frame sent at `sentAt` was acknowledged, with `bytes` acknowledged in all since it left. */
  sample(sentAt: number, bytes: number, now: number): void {
    const roundTrip = Math.max(now - sentAt, 0.01);
    this.roundTrip(roundTrip);
    if (this.#limitedAt < sentAt) return;
    this.loadedRoundTripMs = roundTrip;
    const allowedMs = this.#minRoundTripMs + Math.max(MIN_SLACK_MS, 0.7 * this.#minRoundTripMs);
    const target = bytes * Math.min(allowedMs / roundTrip, 4);
    // A low rate with a short round trip only means that little was in flight, and one slow sample means little.
    if (target > this.window || roundTrip > allowedMs)
      this.window = Math.max(target, 0.9 * this.window, MIN_WINDOW_BYTES);
  }

  progress(): void {
    this.#delivered = true;
    this.window = Math.max(this.window, MIN_WINDOW_BYTES);
  }

  /**
   * The path is new or has stalled. If frames were `lost` last time too, with none getting through since, tries with
   * less, down to a single frame: some paths cut every connection after a few KiB.
   */
  restart(lost: boolean): void {
    if (!lost) this.window = INITIAL_WINDOW_BYTES;
    else if (this.#delivered) this.window = Math.min(this.window, INITIAL_WINDOW_BYTES);
    else this.window = Math.max(this.window / 4, FRAGMENT_BYTES);
    this.#minRoundTripMs = Infinity;
    this.#delivered = !lost;
  }
}

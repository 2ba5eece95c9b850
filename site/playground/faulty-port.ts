export type Direction = "up" | "down";

export interface Faults {
  delayMs: number;
  /** The chance that a batch is lost, from 0 to 1. */
  loss: number;
  /** The chance that a batch is held back, so that later ones overtake it. */
  reordering: number;
  outage: boolean;
}

/** One batch on its way. Times are those of `performance.now()`. */
export interface Passage {
  readonly direction: Direction;
  readonly bytes: Uint8Array;
  readonly sentAt: number;
  /** When it arrives, or would have. */
  readonly dueAt: number;
  readonly held: boolean;
  readonly lost: boolean;
}

const MIN_HOLD_MS = 200;
const HOLD_SPREAD_MS = 300;

/** A worker behind a bad network. The first message each way opens the session, and is spared. */
export class FaultyPort {
  readonly #worker: Worker;
  readonly #faults: Readonly<Faults>;
  readonly #watch: (passage: Passage) => void;
  readonly #opened = new Set<Direction>();
  /** The batches that have left and not arrived. */
  readonly #flying = new Set<ReturnType<typeof setTimeout>>();

  /** `faults` is read anew for each batch. */
  constructor(worker: Worker, faults: Readonly<Faults>, watch: (passage: Passage) => void) {
    this.#worker = worker;
    this.#faults = faults;
    this.#watch = watch;
  }

  postMessage(message: unknown): void {
    this.#carry("up", message, () => this.#worker.postMessage(message));
  }

  addEventListener(type: string, listener: (event: unknown) => void): void {
    this.#worker.addEventListener(type, (event) =>
      this.#carry("down", (event as MessageEvent).data, () => listener(event)),
    );
  }

  terminate(): void {
    for (const timer of this.#flying) clearTimeout(timer);
    this.#worker.terminate();
  }

  #carry(direction: Direction, bytes: unknown, deliver: () => void): void {
    if (!(bytes instanceof Uint8Array && this.#opened.has(direction))) {
      if (bytes instanceof Uint8Array) this.#opened.add(direction);
      deliver();
      return;
    }
    const { delayMs, loss, reordering, outage } = this.#faults;
    const lost = outage || Math.random() < loss;
    const held = !lost && Math.random() < reordering;
    const waitMs = delayMs + (held ? MIN_HOLD_MS + Math.random() * HOLD_SPREAD_MS : 0);
    const sentAt = performance.now();
    this.#watch({ direction, bytes, sentAt, dueAt: sentAt + waitMs, held, lost });
    if (lost) return;
    const timer = setTimeout(() => {
      this.#flying.delete(timer);
      deliver();
    }, waitMs);
    this.#flying.add(timer);
  }
}

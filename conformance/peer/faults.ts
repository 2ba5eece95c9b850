import type { Batch } from "../../gen/towline/v1/batch_pb.js";

/** Faults that end the current attachment: abruptly, cleanly, or in favour of another carrier. */
export const BREAKS = ["cut", "hang-up", "switch"] as const;
/** "Sent" and "received" are as the suite's peer sees them. */
export const FAULTS = ["lose-sent", "lose-received", "repeat", "reorder", ...BREAKS] as const;

export type Break = (typeof BREAKS)[number];
export type Fault = (typeof FAULTS)[number];

/**
 * Does to batches what a carrier may. A step of a schedule arms a fault, which strikes the next batch
 * with news in it: a frame or a cancel that travels for the first time. Repeats, acknowledgements
 * and pings depend on timing, so they never spend a fault, and a schedule means the same on replay.
 */
export class Faults {
  /** How many faults have struck. */
  struck = 0;
  readonly #armed: Fault[] = [];
  readonly #sever: (kind: Break) => void;
  readonly #onStrike: (fault: Fault) => void;
  /** Batches that arrive behind the next news. */
  #late: Batch[] = [];

  constructor(sever: (kind: Break) => void, onStrike: (fault: Fault) => void) {
    this.#onStrike = onStrike;
    this.#sever = sever;
  }

  arm(fault: Fault): void {
    this.#armed.push(fault);
  }

  disarm(): void {
    this.#armed.length = 0;
  }

  /** What leaves in place of a batch with news. */
  outgoing(batch: Batch): Batch[] {
    const late = this.#late;
    this.#late = [];
    switch (this.#strike((fault) => fault !== "lose-received")) {
      case undefined:
        return [batch, ...late];
      case "repeat":
        this.#late.push(batch);
        return [batch, batch, ...late];
      case "reorder": {
        const half = Math.ceil(batch.frames.length / 2);
        const front = { ...batch, frames: batch.frames.slice(0, half) };
        const back = { ...batch, frames: batch.frames.slice(half).reverse() };
        if (back.frames.length > 0) {
          return [back, front, ...late];
        }
        this.#late.push(batch);
        return late;
      }
      default:
        return late;
    }
  }

  /** Whether a batch with news from the subject is lost. */
  losesIncoming(): boolean {
    return this.#strike((fault) => fault === "lose-received" || isBreak(fault)) !== undefined;
  }

  #strike(applies: (fault: Fault) => boolean): Fault | undefined {
    const index = this.#armed.findIndex(applies);
    const [fault] = index < 0 ? [] : this.#armed.splice(index, 1);
    if (fault) {
      this.struck++;
      this.#onStrike(fault);
      if (isBreak(fault)) {
        this.#sever(fault);
      }
    }
    return fault;
  }
}

function isBreak(fault: Fault): fault is Break {
  return BREAKS.some((kind) => kind === fault);
}

import { createHash } from "node:crypto";
import type { Place } from "./paths.js";

interface Reading {
  readonly digest: string;
  /** The spans of the text that the agent has been shown, as offsets. */
  readonly spans: (readonly [start: number, end: number])[];
}

function digestOf(text: string): string {
  return createHash("sha256").update(text).digest("base64");
}

function covers({ spans }: Reading, length: number): boolean {
  let reached = 0;
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    if (start <= reached) reached = Math.max(reached, end);
  }
  return reached >= length;
}

/** What the agent has seen of each file in one task. Its changes are anchored to that (TOL-7). */
export class Readings {
  readonly #files = new Map<string, Reading>();

  /** Notes that the file holds `text`, and that the agent knows it from `start` to `end`. */
  saw({ path }: Place, text: string, start: number, end: number): void {
    const digest = digestOf(text);
    const earlier = this.#files.get(path);
    if (earlier?.digest === digest) earlier.spans.push([start, end]);
    else this.#files.set(path, { digest, spans: [[start, end]] });
  }

  /** Throws unless `text` is what the agent read. Returns whether it read all of it. */
  check({ path }: Place, text: string): boolean {
    const reading = this.#files.get(path);
    if (!reading) throw new Error(`${path} has not been read in this task: call read_file first`);
    if (reading.digest !== digestOf(text)) throw changedSinceRead(path);
    return covers(reading, text.length);
  }

  /** Notes that the file is gone, to `to` if it was moved. */
  left(from: Place, to?: Place): void {
    const reading = this.#files.get(from.path);
    this.#files.delete(from.path);
    if (reading && to) this.#files.set(to.path, reading);
  }
}

export function changedSinceRead(path: string): Error {
  return new Error(`${path} has changed since it was read: call read_file again`);
}

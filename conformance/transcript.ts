import type { Batch, Frame } from "../gen/towline/v1/batch_pb.js";
import { type Direction, describeBatch } from "./peer/describe.js";
import { redact } from "./secrets.js";

export interface TranscriptLine {
  /** A batch that the suite `sent` or `received`, a `command` or `report` of the adapter, or a `fault` that struck. */
  readonly kind: "sent" | "received" | "command" | "report" | "fault";
  readonly text: string;
}

interface Entry {
  readonly kind: TranscriptLine["kind"];
  /** Whether it only acknowledges or pings. */
  readonly quiet?: boolean;
  /** Whether it is a note, or has a frame that travels for the first time. */
  readonly news: boolean;
  describe(): string;
}

const MAX_ENTRIES = 1000;
const MAX_LINES = 60;
const MAX_LINE_LENGTH = 600;
/** How far back a line may be for its repeat to be counted and not shown. */
const REPEAT_REACH = 4;

/** The latest events of one session. Nothing is decoded until a failure is reported. */
export class Transcript {
  readonly #entries: Entry[] = [];
  readonly #frames = { sent: new Map<number, Frame>(), received: new Map<number, Frame>() };
  readonly #kinds = { sent: new Map<number, string>(), received: new Map<number, string>() };
  #dropped = false;

  note(kind: "command" | "report" | "fault", text: string): void {
    this.#add({ kind, news: true, describe: () => text });
  }

  batch(kind: "sent" | "received", batch: Batch, json: boolean): void {
    const { frames, cancels, credits, blocked, close } = batch;
    const news = frames.some(({ sequence }) => !this.#frames[kind].has(sequence));
    for (const frame of frames) {
      this.#frames[kind].set(frame.sequence, frame);
      if (frame.body.case === "open") {
        this.#kinds[kind].set(frame.channel, frame.body.value.kind);
      }
    }
    const accepted = this.#kinds[kind === "sent" ? "received" : "sent"];
    const direction: Direction = { frames: this.#frames[kind], opened: this.#kinds[kind], accepted, json };
    const quiet = !close && frames.length + cancels.length + credits.length + blocked.length === 0;
    // Of the quiet batches since the last new frame or note, only the latest in each direction is kept.
    const earlier = quiet ? this.#entries.findLastIndex((entry) => entry.quiet && entry.kind === kind) : -1;
    if (earlier >= 0 && !this.#entries.slice(earlier).some(({ news }) => news)) {
      this.#entries.splice(earlier, 1);
    }
    this.#add({ kind, quiet, news, describe: () => describeBatch(batch, direction) });
  }

  /** Fixes the events so far, and gives the function that decodes them. */
  snapshot(): () => TranscriptLine[] {
    const [entries, dropped] = [[...this.#entries], this.#dropped];
    return () => {
      const lines = latestLines(entries);
      const shown = lines.slice(-MAX_LINES).map(({ kind, text, count }) => ({
        kind,
        text: shorten(redact(text)) + (count > 1 ? ` (${count} times)` : ""),
      }));
      const cut = dropped || lines.length > MAX_LINES;
      return cut ? [{ kind: "fault", text: "(earlier events are left out)" }, ...shown] : shown;
    };
  }

  #add(entry: Entry): void {
    if (this.#entries.push(entry) > MAX_ENTRIES) {
      this.#entries.shift();
      this.#dropped = true;
    }
  }
}

/** Decodes from the end, and stops one line past what is shown. */
function latestLines(entries: readonly Entry[]): (TranscriptLine & { count: number })[] {
  const lines: (TranscriptLine & { count: number })[] = [];
  for (const { kind, describe } of entries.toReversed()) {
    if (lines.length > MAX_LINES) {
      break;
    }
    const text = describe();
    const recent = kind === "sent" || kind === "received" ? lines.slice(-REPEAT_REACH) : [];
    const same = recent.find((line) => line.kind === kind && line.text === text);
    if (same) {
      same.count++;
    } else {
      lines.push({ kind, text, count: 1 });
    }
  }
  return lines.reverse();
}

function shorten(text: string): string {
  return text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH).toWellFormed()} …` : text;
}

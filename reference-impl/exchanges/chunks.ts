import type { Chunks } from "../../gen/towline/v1/text_pb.js";
import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import { isHighSurrogate, splitsPair } from "./document/surrogates.js";

const MAX_PACK_UNITS = 32_768;
/**
 * How long a token may wait for company. Each write costs the kernel far more than a token does, and a screen
 * shows nothing new for 16 ms anyway. The rest of those is left for late timers and garbage collection.
 */
const HOLD_MS = 10;
/** Any longer gap counts as this, as does the one before the first token, which is therefore never held. */
const MAX_GAP_MS = 2 * HOLD_MS;
/** Reading the clock costs as much as packing a token, so in a flood only one token in this many reads it. */
const CLOCK_EVERY = 32;

/** Packs the tokens of one turn of the event loop, or of a few milliseconds, into one message (CMP-12, CMP-13). */
export class ChunkWriter {
  readonly #channel: Channel;
  readonly #send: (chunks: Chunks) => void;
  /** How much text goes in one message. JSON can take six bytes for a code unit, and two more for its length. */
  readonly #packUnits: number;
  #first = 0;
  #text = "";
  #lengths: number[] = [];
  /** A high surrogate whose other half is still to come. */
  #half = "";
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** When what has been written should have left. `Infinity` if nothing waits. */
  protected dueAt = Infinity;
  #waiting = 0;
  /** How soon the next token is expected. It rises at once and falls by halves, since a late token makes a short gap. */
  #gapMs = MAX_GAP_MS;
  /** When the latest token was written, or nearly so in a flood. */
  protected wroteAt = -Infinity;

  constructor(channel: Channel, send: (chunks: Chunks) => void) {
    this.#channel = channel;
    this.#send = send;
    this.#packUnits = Math.min(MAX_PACK_UNITS, channel.owner.terms.limits.maxMessageBytes >> 4);
  }

  write(token: string): void {
    if (this.#waiting++ < CLOCK_EVERY || this.#waiting % CLOCK_EVERY === 0) this.#schedule(performance.now());
    let text = this.#half === "" ? token : this.#half + token;
    this.#half = "";
    if (isHighSurrogate(text.charCodeAt(text.length - 1))) {
      this.#half = text.slice(-1);
      text = text.slice(0, -1);
    }
    while (text.length > this.#packUnits) {
      const cut = this.#packUnits - Number(splitsPair(text, this.#packUnits));
      this.#add(text.slice(0, cut));
      text = text.slice(cut);
    }
    if (text !== "") this.#add(text);
  }

  /** Sends what has been written, ahead of whatever the caller sends next. */
  flush(): void {
    if (this.#lengths.length === 0) return;
    const count = this.#lengths.length;
    const lengths = count === 1 ? [] : this.#lengths;
    const chunks: Chunks = { $typeName: "towline.v1.Chunks", first: this.#first, text: this.#text, lengths };
    this.#first += count;
    this.#text = "";
    this.#lengths = [];
    this.#send(chunks);
  }

  /** The text is over, so a half that is still held is a lone surrogate. */
  end(): void {
    if (this.#half !== "") this.#add(this.#half);
    this.#half = "";
    clearTimeout(this.#timer);
    this.flush();
  }

  #add(text: string): void {
    if (this.#text.length + text.length > this.#packUnits) this.flush();
    this.#text += text;
    this.#lengths.push(text.length);
  }

  /** Holds what has been written only while another token is expected in time to join it. */
  #schedule(now: number): void {
    const lastGapMs = Math.min(now - this.wroteAt, MAX_GAP_MS);
    const gapMs = Math.max(lastGapMs, (this.#gapMs + lastGapMs) / 2);
    this.#gapMs = gapMs;
    this.wroteAt = now;
    if (this.dueAt === Infinity) {
      this.dueAt = now + HOLD_MS;
      // In a steady stream the last token to come in time sends them all, and the timer need not fire.
      if (gapMs < HOLD_MS) this.#timer = setTimeout(this.#release, HOLD_MS);
      else this.#sendSoon(now);
    } else if (this.#timer !== undefined && now + gapMs >= this.dueAt) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      this.#sendSoon(now);
    }
  }

  #sendSoon(now: number): void {
    this.dueAt = Math.min(this.dueAt, now);
    this.#channel.owner.defer(this.#release);
  }

  readonly #release = (): void => {
    this.dueAt = Infinity;
    this.#timer = undefined;
    this.#waiting = 0;
    this.flush();
  };
}

/** Unpacks a stream's chunks, and checks their numbering. */
export class ChunkReader {
  #next = 0;

  /** Throws `invalid_argument` if the message breaks CMP-12. */
  read({ first, text, lengths }: Chunks): string[] {
    if (text === "") return [];
    const chunks = lengths.length === 0 ? [text] : [];
    let offset = 0;
    for (const length of lengths) {
      chunks.push(text.slice(offset, offset + length));
      offset += length;
    }
    if (first !== this.#next || (lengths.length > 0 && offset !== text.length)) {
      throw new TowlineError(
        "invalid_argument",
        "the peer's chunks are misnumbered, or their lengths do not add up",
      );
    }
    this.#next += chunks.length;
    return chunks;
  }
}

import type { Chunks } from "../../gen/towline/v1/text_pb.js";
import type { Channel } from "../session/channel.js";
import { TowlineError } from "../session/errors.js";
import { isHighSurrogate, splitsPair } from "./document/surrogates.js";

const MAX_PACK_UNITS = 8192;

/** Packs the tokens of one turn of the event loop into one message (CMP-12, CMP-13). */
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
  #deferred = false;

  constructor(channel: Channel, send: (chunks: Chunks) => void) {
    this.#channel = channel;
    this.#send = send;
    this.#packUnits = Math.min(MAX_PACK_UNITS, channel.owner.terms.limits.maxMessageBytes >> 4);
  }

  write(token: string): void {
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
    this.flush();
  }

  #add(text: string): void {
    if (this.#text.length + text.length > this.#packUnits) this.flush();
    this.#text += text;
    this.#lengths.push(text.length);
    if (this.#deferred) return;
    this.#deferred = true;
    this.#channel.owner.defer(this.#beforeBatch);
  }

  readonly #beforeBatch = (): void => {
    this.#deferred = false;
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

import { escaped } from "../conformance/reports/text.js";

/** Control characters other than tab and the line endings, and the marks that reorder text on the screen. */
const UNSAFE = /[^\P{Cc}\t\n\r]|\r(?!\n)|[\u202a-\u202e\u2066-\u2069]/gu;

/** Makes someone else's text safe for a terminal, by writing out whatever the terminal would obey. */
export function printable(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** `printable` for a text that comes in pieces. Only a CR needs what follows it to be judged. */
export class PrintablePieces {
  #held = "";

  next(piece: string): string {
    const text = this.#held + piece;
    this.#held = text.endsWith("\r") ? "\r" : "";
    return printable(text.slice(0, text.length - this.#held.length));
  }

  end(): string {
    const rest = printable(this.#held);
    this.#held = "";
    return rest;
  }
}

import { once } from "node:events";

/** Stdout and stderr, which may be one terminal. It writes what it is given, so make that printable first. */
export class Screen {
  /** While a question is up: the writes that wait for its answer. */
  #held: (() => void)[] | undefined;
  #answered: Promise<unknown> | undefined;
  /** Whether stdout has left the cursor that stderr shares within a line. */
  #midLine = false;

  /** Writes to stdout. */
  result(text: string): void {
    if (this.#held) this.#held.push(() => this.result(text));
    else if (text !== "") {
      process.stdout.write(text);
      this.#midLine = process.stdout.isTTY && process.stderr.isTTY && !text.endsWith("\n");
    }
  }

  /** Writes to stderr, from the start of a line. */
  progress(text: string): void {
    if (this.#held) this.#held.push(() => this.progress(text));
    else if (text !== "") {
      process.stderr.write(this.#midLine ? `\n${text}` : text);
      this.#midLine = false;
    }
  }

  /** Shows a question, and nothing else until it is answered, so that the agent cannot scroll it away behind a fake. */
  async question<T>(text: string, answer: () => Promise<T>): Promise<T> {
    this.progress(text);
    const held: (() => void)[] = [];
    this.#held = held;
    const answered = answer().finally(() => {
      this.#held = undefined;
      this.#answered = undefined;
      for (const write of held) write();
    });
    this.#answered = answered;
    return answered;
  }

  /** Resolves when there is room for more. */
  async ready(signal: AbortSignal): Promise<void> {
    await this.#answered;
    for (const stream of [process.stdout, process.stderr]) {
      if (stream.writableNeedDrain) await once(stream, "drain", { signal });
    }
  }
}

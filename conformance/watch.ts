import { afterPatience } from "./patience.js";
import { redact } from "./secrets.js";
import { Transcript, type TranscriptLine } from "./transcript.js";

/** The subject broke a rule of the specification. */
export class Violation extends Error {
  override readonly name = "Violation";
  /** Decodes the session in which it happened. */
  transcript: (() => TranscriptLine[]) | undefined;

  constructor(
    readonly rule: string,
    readonly expected: string,
    readonly seen: string,
  ) {
    super(`${rule}: expected ${expected}; seen ${seen}`);
  }
}

/** The test could not be carried out, so it says nothing about the protocol. */
export class HarnessError extends Error {
  override readonly name = "HarnessError";
}

/** The subject did something legal after which the oracle cannot predict the rest of a schedule. */
export class Inconclusive extends Error {
  override readonly name = "Inconclusive";
}

/** Quotes a value for a message, cut to a readable length. */
export function quote(value: unknown): string {
  const whole = JSON.stringify(value) ?? "nothing";
  const text = whole.length > 240 ? redact(whole) : whole;
  return text.length > 240 ? `${text.slice(0, 160)} … ${text.slice(-60)}`.toWellFormed() : text;
}

export function expectEqual(rule: string, what: string, seen: unknown, expected: unknown): void {
  if (JSON.stringify(seen) !== JSON.stringify(expected)) {
    throw new Violation(rule, `${what} to be ${quote(expected)}`, quote(seen));
  }
}

/**
 * Joins what happens in the background, on the wire and in the adapter, to the one task that plays a
 * schedule. The first failure from anywhere ends every wait.
 */
export class Watch {
  /** The latest trouble with a connection. It is no failure, but it may explain a hang. */
  trouble: string | undefined;
  readonly transcript = new Transcript();
  #failure: unknown;
  readonly #waiters = new Set<() => void>();

  /** `patienceMs` only detects hangs. Nothing is judged by how long it took. */
  constructor(readonly patienceMs: number) {}

  /** Runs a background step, keeps its failure, and has the waiters look again. */
  observe(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#failure ??= error;
    }
    for (const wake of [...this.#waiters]) {
      wake();
    }
  }

  fail(error: unknown): void {
    this.observe(() => {
      throw error;
    });
  }

  /** Gives a violation the transcript of this session, unless it has one. */
  explain(error: unknown): unknown {
    if (error instanceof Violation) {
      error.transcript ??= this.transcript.snapshot();
    }
    return error;
  }

  throwIfFailed(): void {
    if (this.#failure !== undefined) {
      throw this.#failure;
    }
  }

  /** Waits until `probe` gives a value. If it never does, the subject has broken `rule`. */
  async until<T>(rule: string, expected: string, probe: () => T | undefined | false): Promise<T> {
    let wake = () => {};
    let late = false;
    const waiter = () => wake();
    const callOff = afterPatience(this.patienceMs, () => {
      late = true;
      wake();
    });
    this.#waiters.add(waiter);
    try {
      for (;;) {
        this.throwIfFailed();
        const value = probe();
        if (value !== undefined && value !== false) {
          return value;
        }
        if (late) {
          const hint = this.trouble ? ` (latest connection error: ${quote(this.trouble)})` : "";
          throw new Violation(rule, expected, `nothing of the kind in ${this.patienceMs / 1000} s${hint}`);
        }
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    } finally {
      callOff();
      this.#waiters.delete(waiter);
    }
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

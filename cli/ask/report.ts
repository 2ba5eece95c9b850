import type { Diff, TaskEvent, ToolEvent } from "../../reference-impl/client/index.js";
import { PrintablePieces, printable } from "../terminal.js";
import type { Screen } from "./screen.js";
import { callLabel, callSummary, diffTitle, inline, quoted } from "./wording.js";

/** How much of a line a command may print before it is shown without its end. */
const MAX_UNENDED = 4096;

/** What `--json` prints, one to a line. */
export type AskEvent =
  | TaskEvent
  | ({ readonly type: "diff" } & Diff)
  | {
      readonly type: "end";
      readonly status: "done" | "failed" | "cancelled";
      readonly error?: { readonly code: string; readonly message: string };
      /** How many diffs the server did not confirm. */
      readonly unrecorded: number;
    };

export interface Report {
  show(event: AskEvent): void;
}

export function jsonReport(screen: Screen): Report {
  // What `printable` writes out is also an escape in JSON, so the values stay the same.
  return { show: (event) => screen.result(`${printable(JSON.stringify(event))}\n`) };
}

/** The answer on stdout, and all else on stderr. */
export class TextReport implements Report {
  readonly #screen: Screen;
  readonly #answer = new PrintablePieces();
  /** For each call that has printed something, the part after its last line break. */
  readonly #unended = new Map<number, string>();
  #answerEnded = true;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  show(event: AskEvent): void {
    if (event.type === "text") {
      this.#screen.result(this.#answer.next(event.text));
      this.#answerEnded = event.text.endsWith("\n");
    } else if (event.type === "end") {
      this.#screen.result(this.#answerEnded ? "" : `${this.#answer.end()}\n`);
    } else {
      this.#screen.progress(this.#describe(event));
    }
  }

  #describe(event: Exclude<AskEvent, { type: "text" | "end" }>): string {
    switch (event.type) {
      case "plan": {
        const steps = event.steps.map((step, i) => `${i + 1}. ${step}\n`).join("");
        return `${event.revision > 1 ? "revised plan" : "plan"}:\n${quoted(steps)}`;
      }
      case "validation":
        return event.passed
          ? `check passed: ${inline(event.check)}\n`
          : `check failed: ${inline(event.check)}\n${quoted(event.output)}`;
      case "diff":
        return `applied: ${diffTitle(event)}\n${quoted(event.hunks)}`;
      case "tool":
        return this.#describeTool(event);
    }
  }

  #describeTool(event: ToolEvent): string {
    const { call } = event;
    const unended = this.#unended.get(call.id);
    if (event.stage === "running") return `${callLabel(call)}: ${callSummary(call)}\n`;
    if (event.stage === "output") {
      const text = (unended ?? "") + event.text;
      const ended = text.lastIndexOf("\n") + 1;
      const cut = text.length - ended > MAX_UNENDED ? text.length : ended;
      this.#unended.set(call.id, text.slice(cut));
      return quoted(text.slice(0, cut));
    }
    if (event.stage !== "done") return "";
    this.#unended.delete(call.id);
    // A failed command's text goes on with the output, which has been shown.
    const reason = unended === undefined ? event.text : (event.text.split("\n", 1)[0] ?? "");
    const verdict =
      event.outcome === "success" ? "" : `${callLabel(call)} ${event.outcome}: ${inline(reason)}\n`;
    return quoted(unended ?? "") + verdict;
  }
}

import type { Range } from "../exchanges/document/edits.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import type { Acceptance, EditorSession } from "../server/agent.js";
import { CURSOR, insertion } from "./insertion.js";
import type { Model, ModelMessage } from "./model.js";
import { SessionIndex } from "./session-index.js";

const BEFORE_UNITS = 4000;
const AFTER_UNITS = 1000;
const QUERY_UNITS = 400;

const INSTRUCTIONS = `You complete code in an editor. Reply with only the text to insert at ${CURSOR}: the rest of the line, \
or a few lines at most. Do not repeat the text around it, explain it, or put it in a code fence.`;

/** Without examples, a small model rewrites the whole file and explains it. */
const PREAMBLE: readonly ModelMessage[] = [
  { role: "system", text: INSTRUCTIONS },
  { role: "user", text: `The file greet.py:\ndef greet(name):\n    print(f"Hello, ${CURSOR}\n` },
  { role: "assistant", text: '{name}!")' },
  { role: "user", text: `The file max.js:\nfunction max(a, b) {\n  ${CURSOR}\n}\n` },
  { role: "assistant", text: "return a > b ? a : b;" },
];

/** The last parts of a document's path. The rest would only tell the provider the user's name. */
function shortName(uri: string): string {
  return uri.split("/").slice(-2).join("/").slice(-200);
}

/** Completions and follow-up suggestions for one session. Nothing in it is shared with another. */
export class Completer {
  readonly #model: Model;
  readonly #session: EditorSession;
  readonly #index = new SessionIndex();
  /** The follow-up that is under way. The user is at one place at a time, so there is one at most. */
  #followUp: { readonly uri: string; readonly abort: AbortController } | undefined;

  constructor(model: Model, session: EditorSession) {
    this.#model = model;
    this.#session = session;
  }

  complete(document: AgentDocument, range: Range, signal: AbortSignal): AsyncIterable<string> {
    this.#dropFollowUp(document);
    return this.#generate(document, range, signal);
  }

  changed(document: AgentDocument): void {
    this.#dropFollowUp(document);
    this.#index.changed(document);
  }

  closed(document: AgentDocument): void {
    this.#dropFollowUp(document);
    this.#index.closed(document);
  }

  /** Re-indexes around the accepted text, and suggests what might follow it. */
  async accepted({ document, range: { end } }: Acceptance): Promise<void> {
    this.#followUp?.abort.abort();
    const abort = new AbortController();
    this.#followUp = { uri: document.uri, abort };
    const range = { start: end, end };
    let text = "";
    try {
      for await (const part of this.#generate(document, range, abort.signal)) text += part;
    } catch (error) {
      if (!abort.signal.aborted) throw error;
    }
    if (!abort.signal.aborted && text.trim() !== "")
      document.suggest([{ ...range, text: text.toWellFormed() }]);
  }

  #dropFollowUp({ uri }: AgentDocument): void {
    if (this.#followUp?.uri === uri) this.#followUp.abort.abort();
  }

  #generate(document: AgentDocument, { start, end }: Range, signal: AbortSignal): AsyncIterable<string> {
    const { uri, languageId } = document;
    const shown = { uri, start: Math.max(0, start - BEFORE_UNITS), end: end + AFTER_UNITS };
    const before = document.slice(shown.start, start);
    const after = document.slice(end, shown.end);
    this.#index.reindex(document, start);
    const related = this.#index.search(this.#session.documents, before.slice(-QUERY_UNITS), shown);
    const text = [
      ...related.map((passage) => `Related code from ${shortName(passage.uri)}:\n${passage.text}`),
      `The file ${shortName(uri)}:\n${before}${CURSOR}${after}`,
    ].join("\n\n");
    signal.throwIfAborted();
    const messages: ModelMessage[] = [...PREAMBLE, { role: "user", text }];
    return insertion(this.#model.chat({ messages, signal }), {
      line: before.slice(before.lastIndexOf("\n") + 1),
      crlf: (before + after).includes("\r\n"),
      fencesAreText: languageId === "markdown" || /\.(md|mdx|markdown)$/i.test(uri),
    });
  }
}

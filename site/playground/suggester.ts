import { Prec, StateEffect } from "@codemirror/state";
import { EditorView, keymap, type ViewUpdate } from "@codemirror/view";
import type { EditorDocument, Suggestion } from "../../dist/reference-impl/client/index.js";
import { clearGhost, hasGhost, showGhost } from "./ghost.js";

/** The pause in typing after which the agent is asked. */
const PAUSE_MS = 450;

/** Asks for suggestions, shows them, and acts on Tab and Esc. */
export class Suggester {
  readonly #view: EditorView;
  readonly #document: EditorDocument;
  readonly #report: (status: string) => void;
  #pause: ReturnType<typeof setTimeout> | undefined;
  #request: AbortController | undefined;
  #ready: Suggestion | undefined;
  /** Whether Tab came while the suggestion was streaming. A part of one is never applied (CMP-14). */
  #wanted = false;

  constructor(view: EditorView, document: EditorDocument, report: (status: string) => void) {
    this.#view = view;
    this.#document = document;
    this.#report = report;
    const ask = (): boolean => {
      void this.ask();
      return true;
    };
    const keys = keymap.of([
      { key: "Tab", run: () => this.accept() },
      { key: "Escape", run: () => this.cancel() },
      { key: "Mod-Enter", run: ask },
    ]);
    const watch = EditorView.updateListener.of((update) => this.#updated(update));
    view.dispatch({ effects: StateEffect.appendConfig.of([Prec.high(keys), watch]) });
  }

  async ask(): Promise<void> {
    this.cancel();
    const request = new AbortController();
    this.#request = request;
    this.#report("Waiting for the agent");
    let text = "";
    try {
      const suggestion = await this.#document.complete(this.#view.state.selection.main.head, {
        signal: request.signal,
        onChunk: (chunk, { start }) => {
          if (text === "") this.#report("Streaming");
          text += chunk;
          showGhost(this.#view, start, text);
        },
      });
      if (this.#request === request) this.#settle(suggestion, "Dropped, since the text has changed");
    } catch (error) {
      if (this.#request === request) this.#settle(undefined, `Failed: ${(error as Error).message}`);
    }
  }

  /** Returns false if there is nothing to accept, so that Tab moves the focus as it does anywhere else. */
  accept(): boolean {
    if (!hasGhost(this.#view) || this.#wanted) return false;
    const suggestion = this.#ready;
    this.#wanted = !suggestion;
    if (!suggestion) this.#report("Accepting as soon as it is complete");
    else this.#settle(undefined, suggestion.accept() ? "Accepted" : "Dropped, since it had gone stale");
    return true;
  }

  /** Returns whether there was a request or a suggestion. */
  cancel(): boolean {
    clearTimeout(this.#pause);
    if (!this.#request && !this.#ready) return false;
    this.#request?.abort();
    this.#ready?.reject();
    this.#settle(undefined, this.#ready ? "Rejected" : "Cancelled");
    return true;
  }

  #settle(suggestion: Suggestion | undefined, otherwise: string): void {
    const wanted = this.#wanted;
    this.#wanted = false;
    this.#request = undefined;
    this.#ready = suggestion;
    this.#report(suggestion ? "Ready to accept" : otherwise);
    if (!suggestion) clearGhost(this.#view);
    else if (wanted) this.accept();
  }

  #updated({ docChanged, transactions, startState, state }: ViewUpdate): void {
    if (!docChanged) {
      if (startState.selection.main.head !== state.selection.main.head) this.cancel();
      return;
    }
    // A running request is left to the client, which cancels it or discards its result.
    if (this.#ready) this.#report("");
    this.#ready = undefined;
    clearTimeout(this.#pause);
    if (transactions.some((one) => one.isUserEvent("input") || one.isUserEvent("delete"))) {
      this.#pause = setTimeout(() => void this.ask(), PAUSE_MS);
    }
  }
}

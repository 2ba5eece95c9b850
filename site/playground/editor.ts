import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { typescriptLanguage } from "@codemirror/lang-javascript";
import { syntaxHighlighting } from "@codemirror/language";
import { StateEffect } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import type { Edit, EditorBuffer } from "../../dist/reference-impl/client/index.js";
import { ghostField } from "./ghost.js";

export function createEditor(parent: HTMLElement, doc: string): EditorView {
  return new EditorView({
    parent,
    doc,
    selection: { anchor: doc.length },
    extensions: [
      lineNumbers(),
      history(),
      typescriptLanguage,
      syntaxHighlighting(classHighlighter),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Code", "aria-describedby": "playground-keys" }),
      ghostField,
    ],
  });
}

/** All that Towline needs of CodeMirror, whose offsets count UTF-16 code units too. */
export function bufferOf(view: EditorView): EditorBuffer {
  const listeners = new Set<(edits: readonly Edit[]) => void>();
  const report = EditorView.updateListener.of(({ changes }) => {
    const edits: Edit[] = [];
    changes.iterChanges((start, end, _from, _to, text) => edits.push({ start, end, text: text.toString() }));
    if (edits.length > 0) for (const listener of listeners) listener(edits);
  });
  view.dispatch({ effects: StateEffect.appendConfig.of(report) });
  return {
    uri: "playground:///basket.ts",
    languageId: "typescript",
    getText: () => view.state.doc.toString(),
    applyEdits(edits) {
      const changes = view.state.changes(
        edits.map(({ start, end, text }) => ({ from: start, to: end, insert: text })),
      );
      view.dispatch({ changes, selection: view.state.selection.map(changes, 1), scrollIntoView: true });
    },
    onChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

// As much of the `vscode` module as the extension uses, with handles for a test to drive it by.
import { journal } from "../../test/pair.js";

export function vscodeStandIn({ url, token }) {
  const handlers = {};
  const statuses = journal();
  const providers = journal();
  const secrets = new Map();
  const disposable = { dispose() {} };
  const register = (name) => (handler) => {
    handlers[name] = handler;
    return disposable;
  };
  const item = {
    ...disposable,
    show() {},
    set tooltip(tooltip) {
      statuses.add({ text: this.text, tooltip });
    },
  };
  const vscode = {
    StatusBarAlignment: { Right: 2 },
    Disposable: { from: () => disposable },
    Range: class {
      constructor(start, end) {
        Object.assign(this, { start, end });
      }
    },
    InlineCompletionItem: class {
      constructor(insertText, range) {
        Object.assign(this, { insertText, range });
      }
    },
    window: { createStatusBarItem: () => item, showInputBox: async () => token },
    commands: { registerCommand: (name, handler) => register(name)(handler) },
    languages: { registerInlineCompletionItemProvider: (_selector, provider) => providers.add(provider) },
    workspace: {
      getConfiguration: () => ({ get: () => url }),
      onDidChangeConfiguration: register("configure"),
      onDidChangeTextDocument: register("change"),
      onDidCloseTextDocument: register("close"),
    },
  };
  const context = {
    subscriptions: [],
    secrets: { get: async (key) => secrets.get(key), store: async (key, value) => secrets.set(key, value) },
  };
  return { vscode, context, handlers, statuses, providers };
}

/** A document whose positions are its offsets. `append` tells the extension unless it is given no handler. */
export function documentStandIn(text) {
  const document = {
    uri: "file:///a.txt",
    languageId: "plaintext",
    getText: () => text,
    offsetAt: (position) => position,
    positionAt: (offset) => offset,
    append(more, changed) {
      const contentChanges = [{ rangeOffset: text.length, rangeLength: 0, text: more }];
      text += more;
      changed?.({ document, contentChanges });
    },
  };
  return document;
}

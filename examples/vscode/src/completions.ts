import type { Client } from "towline/client";
import * as vscode from "vscode";
import { MirroredFile } from "./mirrored-file.js";

/** Offers the agent's completions. A file is sent to the agent when it is first asked about, and not before. */
export function provideCompletions(client: Client): vscode.Disposable {
  const files = new Map<vscode.TextDocument, MirroredFile>();
  const provider: vscode.InlineCompletionItemProvider = {
    async provideInlineCompletionItems(document, position, _context, cancellation) {
      if (cancellation.isCancellationRequested) return [];
      const file = files.get(document) ?? new MirroredFile(client, document);
      files.set(document, file);
      const abort = new AbortController();
      const listening = cancellation.onCancellationRequested(() => abort.abort());
      try {
        const suggestion = await file.complete(document.offsetAt(position), abort.signal);
        if (!suggestion) return [];
        const { start, end } = suggestion.range;
        const range = new vscode.Range(document.positionAt(start), document.positionAt(end));
        return [new vscode.InlineCompletionItem(suggestion.text, range)];
      } catch (error) {
        if (abort.signal.aborted) return [];
        throw error;
      } finally {
        listening.dispose();
      }
    },
  };
  return vscode.Disposable.from(
    vscode.languages.registerInlineCompletionItemProvider(
      [{ scheme: "file" }, { scheme: "untitled" }],
      provider,
    ),
    vscode.workspace.onDidChangeTextDocument((event) =>
      files.get(event.document)?.changed(event.contentChanges),
    ),
    vscode.workspace.onDidCloseTextDocument((document) => {
      files.get(document)?.close();
      files.delete(document);
    }),
  );
}

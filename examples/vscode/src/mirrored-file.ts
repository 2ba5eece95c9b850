import { type Client, type EditorDocument, type Suggestion, TextBuffer } from "towline/client";
import type * as vscode from "vscode";

/**
 * One of VS Code's documents, as the agent sees it. Towline edits a buffer synchronously, which an extension cannot,
 * and VS Code inserts an inline completion itself. So the client gets a copy, which follows the document.
 */
export class MirroredFile {
  readonly #source: vscode.TextDocument;
  readonly #copy: TextBuffer;
  readonly #document: EditorDocument;
  #offered: Suggestion | undefined;

  constructor(client: Client, source: vscode.TextDocument) {
    this.#source = source;
    this.#copy = new TextBuffer(source.uri.toString(), source.getText(), source.languageId);
    this.#document = client.open(this.#copy);
  }

  async complete(offset: number, signal: AbortSignal): Promise<Suggestion | undefined> {
    this.#catchUp();
    const suggestion = await this.#document.complete(offset, { signal });
    this.#catchUp();
    this.#offered = suggestion?.fresh ? suggestion : undefined;
    return this.#offered;
  }

  changed(changes: readonly vscode.TextDocumentContentChangeEvent[]): void {
    if (changes.length === 0) return;
    const offered = this.#offered;
    this.#offered = undefined;
    if (offered && this.#wasInserted(offered) && offered.accept()) return;
    // Each change refers to the text that the one before it left.
    for (const { rangeOffset, rangeLength, text } of changes) {
      this.#copy.replace(rangeOffset, rangeOffset + rangeLength, text);
    }
  }

  close(): void {
    this.#document.close();
  }

  #wasInserted({ range, text }: Suggestion): boolean {
    const before = this.#copy.getText();
    return this.#source.getText() === before.slice(0, range.start) + text + before.slice(range.end);
  }

  /** Repairs the copy if the document has moved without an event, which also makes any result for it stale. */
  #catchUp(): void {
    const text = this.#source.getText();
    if (text !== this.#copy.getText()) this.#copy.replace(0, this.#copy.getText().length, text);
  }
}

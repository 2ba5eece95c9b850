import { type CompleteOptions, Completion } from "../exchanges/completion/editor.js";
import type { EditorBuffer } from "../exchanges/document/buffer.js";
import { type Diagnostic, severityName } from "../exchanges/document/diagnostic.js";
import {
  areValidEdits,
  cover,
  type Edit,
  isValidRange,
  plainRange,
  type Range,
} from "../exchanges/document/edits.js";
import { Opening, type Pushed } from "../exchanges/document/opening.js";
import { AnchoredSuggestion, type Suggestion } from "../exchanges/document/suggestion.js";
import { type ErrorSink, guarded } from "../exchanges/faults.js";
import { TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";
import type { Connection } from "./connection.js";

export interface DocumentOptions {
  /** Called with each fresh suggestion that the agent makes unasked. */
  readonly onSuggestion?: (suggestion: Suggestion) => void;
  /** Called with the agent's findings about the current text. They replace the earlier ones. */
  readonly onDiagnostics?: (diagnostics: readonly Diagnostic[]) => void;
  /** Whether a change cancels the running completion. By default, one that deletes more than three characters. */
  readonly isSignificant?: (edits: readonly Edit[]) => boolean;
}

/** A buffer that the agent mirrors. */
export interface EditorDocument {
  /**
   * Asks for a completion at a cursor, or in place of a selection. Resolves to nothing if the result is stale, or
   * if a newer request, a significant edit or `close` came first.
   */
  complete(at: number | Range, options?: CompleteOptions): Promise<Suggestion | undefined>;
  /** Stops mirroring the buffer. Its results are stale from now on. */
  close(): void;
}

export interface DocumentHost {
  readonly connection: Connection;
  readonly onError: ErrorSink;
  discarded(): void;
  closed(document: SyncedDocument): void;
}

function deletesMoreThanThree(edits: readonly Edit[]): boolean {
  return edits.reduce((deleted, { start, end }) => deleted + end - start, 0) > 3;
}

/** Keeps a buffer open on whichever session the client has. */
export class SyncedDocument implements EditorDocument {
  readonly #host: DocumentHost;
  readonly #buffer: EditorBuffer;
  readonly #options: DocumentOptions;
  readonly #unsubscribe: () => void;
  #opening: Opening | undefined;
  /** The opening on a draining session, where a completion may still be running. */
  #former: Opening | undefined;
  #completion: Completion | undefined;
  #closed = false;

  constructor(host: DocumentHost, buffer: EditorBuffer, options: DocumentOptions) {
    this.#host = host;
    this.#buffer = buffer;
    this.#options = options;
    if (host.connection.session) this.openOn(host.connection.session);
    this.#unsubscribe = buffer.onChange((edits) => this.#changed(edits));
    if (typeof this.#unsubscribe === "function") return;
    this.#opening?.close();
    throw new TowlineError("invalid_argument", "the buffer's onChange has to return a function");
  }

  /** Makes sure that the session has the live buffer, whatever `onChange` has missed. */
  syncOn(session: Session): Opening {
    const opening = this.openOn(session);
    if (opening.open) opening.verify();
    return opening;
  }

  /** Sends the buffer to a session that does not have it (SES-22). */
  openOn(session: Session): Opening {
    if (this.#opening?.open && this.#opening.session === session) return this.#opening;
    const opening: Opening = new Opening(session, this.#buffer, (body) =>
      guarded(() => this.#pushed(opening, body), this.#host.onError),
    );
    this.#former?.close();
    this.#former = this.#opening?.open && this.#completion?.settled === false ? this.#opening : undefined;
    if (!this.#former) this.#opening?.close();
    this.#opening = opening;
    return opening;
  }

  complete(at: number | Range, options: CompleteOptions = {}): Promise<Suggestion | undefined> {
    if (this.#closed) return Promise.reject(new TowlineError("closed", "the document is closed"));
    if (options.signal?.aborted) return Promise.reject(options.signal.reason);
    this.#completion?.giveUp();
    const completion = new Completion(options, this.#host.discarded, this.#host.onError);
    this.#completion = completion;
    const range = typeof at === "number" ? { start: at, end: at } : at;
    const { connection } = this.#host;
    if (connection.session) {
      this.#ask(completion, connection.session, range);
    } else {
      const text = this.#buffer.getText();
      connection
        .ready()
        // The offset means nothing in any other text.
        .then((session) =>
          this.#buffer.getText() === text ? this.#ask(completion, session, range) : completion.giveUp(),
        )
        .catch((error: unknown) => completion.fail(error));
    }
    return completion.result;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#unsubscribe();
    this.#completion?.giveUp();
    this.#former?.close();
    this.#opening?.close();
    this.#host.closed(this);
  }

  #ask(completion: Completion, session: Session, range: Range): void {
    if (completion.settled) return;
    try {
      const opening = this.syncOn(session);
      if (opening.error) throw opening.error;
      if (!isValidRange(opening.rope, range)) {
        const where = `${range.start} to ${range.end} of ${opening.rope.length}`;
        throw new TowlineError(
          "invalid_argument",
          `the range ${where} is outside the text, or splits a surrogate pair`,
        );
      }
      completion.start(opening, range);
    } catch (error) {
      completion.fail(error);
    }
  }

  #changed(edits: readonly Edit[]): void {
    if (this.#opening?.ahead) return;
    const { session } = this.#host.connection;
    // A text that was refused for its size may fit now.
    if (session && this.#opening?.error?.code === "resource_exhausted" && deletesMoreThanThree(edits))
      guarded(() => this.openOn(session), this.#host.onError);
    else this.#opening?.change(edits);
    const { isSignificant = deletesMoreThanThree } = this.#options;
    if (this.#completion?.settled === false)
      guarded(() => isSignificant(edits) && this.#completion?.giveUp(), this.#host.onError);
  }

  #pushed(opening: Opening, body: Pushed): unknown {
    const { onSuggestion, onDiagnostics } = this.#options;
    const { discarded } = this.#host;
    if (!(body.case === "suggestion" ? onSuggestion : onDiagnostics)) return;
    const { anchor } = body.value;
    if (!opening.isFresh(anchor)) return discarded();
    if (body.case === "diagnostics") {
      const diagnostics = body.value.items.map(({ range, severity, message }) => ({
        ...plainRange(range),
        severity: severityName(severity),
        message,
      }));
      return onDiagnostics?.(diagnostics.filter((diagnostic) => isValidRange(opening.rope, diagnostic)));
    }
    const edits = body.value.edits.map(({ start, end, text }) => ({ start, end, text }));
    const allowed = plainRange(anchor.range);
    const reach = cover([allowed, ...edits]);
    if (reach.start < allowed.start || reach.end > allowed.end || !areValidEdits(opening.rope, edits)) {
      return discarded();
    }
    const result = { case: "suggestion", value: body.value.id } as const;
    return onSuggestion?.(new AnchoredSuggestion({ opening, anchor, edits, result, discarded }));
  }
}

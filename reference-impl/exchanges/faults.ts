import { TowlineError } from "../session/errors.js";

/** Hears of what the application's own code threw, where there is no caller to throw it to. */
export type ErrorSink = (error: unknown) => void;

/** Calls the application, and keeps what it throws or rejects with away from the session. */
export function guarded(call: () => unknown, onError: ErrorSink): void {
  try {
    const result = call();
    if (result instanceof Promise) result.catch(onError);
  } catch (error) {
    onError(error);
  }
}

/** What the peer is told of a handler's failure. Only a `TowlineError` is meant for its eyes. */
export function handlerFailure(thrown: unknown, onError: ErrorSink): TowlineError {
  if (thrown instanceof TowlineError) return thrown;
  guarded(() => onError(thrown), console.error);
  return new TowlineError("internal", "the handler failed");
}

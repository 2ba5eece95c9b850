import type { HttpCall } from "../carriers/http/transport.js";
import { type ErrorCode, TowlineError } from "../session/errors.js";

/** Failures that a busy or flaky path causes now and then, so that one of them is not worth reporting. */
const PASSING: ReadonlySet<ErrorCode> = new Set([
  "connection_lost",
  "truncated",
  "http_error",
  "unavailable",
  "intercepted",
  "token_expired",
]);
/** During a deploy, a load balancer may pick a draining node several times in a row. */
export const UNAVAILABLE_TRIES = 12;
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 400;
/** How long a try may be silent before another starts beside it. */
const PATIENCE_MS = 2500;

export interface Persistence {
  readonly what: string;
  readonly maxTries: number;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** Called before a try that follows a silent one. */
  readonly silent?: () => void;
  /** Whether the tries under way have yet to leave. For as long as that is so, silence means nothing. */
  readonly held?: () => boolean;
}

export type Try<T> = (succeed: (value: T) => void, fail: (error: TowlineError) => void) => HttpCall;

/** Makes a call that is safe to repeat until it succeeds, fails for good, or has had all its tries or its time. */
export function persist<T>(
  call: Try<T>,
  { what, maxTries, timeoutMs, signal, silent, held }: Persistence,
): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const calls = new Set<HttpCall>();
    let endsAt = performance.now() + timeoutMs;
    let tries = 0;
    let next: ReturnType<typeof setTimeout> | undefined;
    const stop = (): void => {
      clearTimeout(next);
      clearTimeout(deadline);
      signal?.removeEventListener("abort", aborted);
      for (const open of calls) open.abort();
    };
    const succeed = (value: T): void => {
      stop();
      resolve(value);
    };
    const giveUp = (error: unknown): void => {
      stop();
      reject(error);
    };
    const aborted = (): void => giveUp(signal?.reason);
    const failed = (error: TowlineError): void => {
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), MAX_BACKOFF_MS);
      const waitMs = error.retryAfterMs ?? (tries === 1 ? 0 : backoffMs);
      const allowed = error.code === "unavailable" ? UNAVAILABLE_TRIES : maxTries;
      const passing = PASSING.has(error.code) || error.retryAfterMs !== undefined;
      clearTimeout(next);
      if (passing && tries < allowed && performance.now() + waitMs < endsAt) next = setTimeout(start, waitMs);
      else giveUp(error);
    };
    const start = (): void => {
      if (calls.size > 0 && held?.()) {
        clearTimeout(deadline);
        deadline = setTimeout(expire, timeoutMs);
        endsAt = performance.now() + timeoutMs;
        next = setTimeout(start, PATIENCE_MS);
        return;
      }
      if (calls.size > 0) silent?.();
      const open = call(succeed, (error) => {
        calls.delete(open);
        failed(error);
      });
      calls.add(open);
      if (++tries < maxTries) next = setTimeout(start, PATIENCE_MS);
    };
    const expire = (): void =>
      giveUp(new TowlineError("no_answer", `${what} got no answer in ${timeoutMs / 1000} s`));
    let deadline = setTimeout(expire, timeoutMs);
    signal?.addEventListener("abort", aborted);
    start();
  });
}

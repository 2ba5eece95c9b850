const STEP_MS = 250;

/**
 * Calls `expired` after `ms`, and returns a way to call that off. The wait is made of short steps, so that a stall of
 * the runner itself costs the subject one step at most, and what the subject sent meanwhile is read first.
 */
export function afterPatience(ms: number, expired: () => void): () => void {
  let timer: NodeJS.Timeout;
  const wait = (leftMs: number): void => {
    timer = setTimeout(
      () => (leftMs > STEP_MS ? wait(leftMs - STEP_MS) : expired()),
      Math.min(leftMs, STEP_MS),
    );
  };
  wait(ms);
  return () => clearTimeout(timer);
}

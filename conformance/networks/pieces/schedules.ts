import type { Site } from "./site.js";

/**
 * Gives each connection or stream in turn the number of bytes that it may carry: a seeded number from `min`
 * to `max`, times 4 for one in two, 16 for one in four, and so on. So most die young, and yet a message of any
 * size gets through if it is sent often enough. After the first pair, the order within each pair is seeded too, or a
 * client that opens two connections a try would always send the same request on the short-lived one.
 */
export function byteBudgets(site: Site, min: number, max: number): () => number {
  let factors: number[] = [];
  let pairs = 0;
  return () => {
    if (factors.length === 0) {
      pairs++;
      const long = (2 * (pairs & -pairs)) ** 2;
      factors = pairs === 1 || site.draw(0, 1) === 0 ? [1, long] : [long, 1];
    }
    return site.draw(min, max) * (factors.shift() as number);
  };
}

/**
 * Asked once a request, says whether a passing fault strikes it: after a seeded gap of 2 to 6 requests, so
 * never the first and never two in a row. After a strike, requests are not counted for `quietMs`.
 */
export function occasionally(site: Site, quietMs = 0): () => boolean {
  let gap = site.draw(2, 6);
  let quietUntil = 0;
  return () => {
    if (performance.now() < quietUntil || gap-- > 0) {
      return false;
    }
    gap = site.draw(2, 6);
    quietUntil = performance.now() + quietMs;
    site.faultCount++;
    return true;
  };
}

export const TIMED_OUT = Symbol("timed out");

/** Gives up waiting after `ms`. The work goes on, and its failure is then ignored. */
export async function within<Value>(ms: number, work: Promise<Value>): Promise<Value | typeof TIMED_OUT> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<typeof TIMED_OUT>((resolve) => {
    timer = setTimeout(resolve, ms, TIMED_OUT).unref();
  });
  return Promise.race([work, timeout]).finally(() => clearTimeout(timer));
}

// The producers and consumers that every peer gets.
import { setImmediate, setTimeout } from "node:timers/promises";
import { REQUESTS, type RequestOptions, type Session } from "../peers/peer.js";
import { expectSame, replyTo, TokenCheck, tokenAt } from "./tokens.js";

const TOKENS_A_TURN = 500;
const OPENED_AT_ONCE = 25;

/** Milliseconds on the machine's monotonic clock, which all processes share. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

export async function* burstTokens(request: number, count: number): AsyncGenerator<string> {
  for (let index = 0; index < count; index++) {
    if (index > 0 && index % TOKENS_A_TURN === 0) await setImmediate();
    yield tokenAt(request, index);
  }
}

export interface Pace {
  readonly count: number;
  readonly intervalMs: number;
  /** When the first token is due. */
  readonly start?: number;
  readonly signal?: AbortSignal;
}

/** Each token is due at a fixed time, so a producer that is held up catches up afterwards. */
export async function* pacedTokens(request: number, pace: Pace): AsyncGenerator<string> {
  const { count, intervalMs, start = now(), signal } = pace;
  for (let index = 0; index < count && !signal?.aborted; index++) {
    const early = start + index * intervalMs - now();
    if (early > 0) await setTimeout(Math.ceil(early));
    yield tokenAt(request, index);
  }
}

/** Reads and checks a whole stream, and resolves to when each token came. */
export async function timeStream(
  session: Session,
  request: number,
  count: number,
  onCount?: (count: number) => void,
): Promise<Float64Array> {
  const check = new TokenCheck(request);
  const arrivals = new Float64Array(count);
  await session.request(request, (token) => {
    arrivals[check.count] = now();
    check.take(token);
    onCount?.(check.count);
  });
  check.end(count);
  return arrivals;
}

/** Reads and checks streams of `count` tokens until `leastMs` have passed, and resolves to thousands a second. */
export async function readBursts(
  request: Session["request"],
  count: number,
  leastMs: number,
): Promise<number> {
  const start = now();
  let streams = 0;
  do {
    const check = new TokenCheck(streams++ % REQUESTS);
    await request(check.request, check.take);
    check.end(count);
  } while (now() - start < leastMs);
  return (streams * count) / (now() - start);
}

/** Makes a small request, checks the reply, and resolves to the milliseconds that it took. */
export async function ask(session: Session, request: number, options?: RequestOptions): Promise<number> {
  let reply = "";
  const start = now();
  await session.request(request, (token) => (reply += token), options);
  const elapsed = now() - start;
  expectSame("the reply", reply, replyTo(request));
  return elapsed;
}

/** Opens sessions a few at a time, so that the listener's backlog never overflows. */
export async function openMany(count: number, open: () => Promise<Session>): Promise<Session[]> {
  const sessions: Session[] = [];
  while (sessions.length < count) {
    const length = Math.min(OPENED_AT_ONCE, count - sessions.length);
    sessions.push(...(await Promise.all(Array.from({ length }, open))));
  }
  return sessions;
}

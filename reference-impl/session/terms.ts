import type { Limits as LimitsMessage, Timers as TimersMessage } from "../../gen/towline/v1/session_pb.js";
import type { Codec } from "./codec.js";

export type Limits = Readonly<Omit<LimitsMessage, "$typeName" | "$unknown">>;
export type Timers = Readonly<Omit<TimersMessage, "$typeName" | "$unknown">>;

/** What `Open` settles. */
export interface Terms {
  readonly limits: Limits;
  readonly timers: Timers;
  /** The encoding of the exchanges' messages. By default, binary. */
  readonly codec?: Codec;
}

export const PROTOCOL_VERSION = 1;

/** The longest delay that `setTimeout` can keep. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

const KIB = 1024;
const MIB = 1024 * KIB;

export const DEFAULT_LIMITS: Limits = {
  maxBatchBytes: MIB,
  windowBytes: 4 * MIB,
  maxMessageBytes: 16 * MIB,
  maxHeldBytes: 64 * MIB,
  maxChannels: 1024,
  initialCreditBytes: 256 * KIB,
};

const LIMIT_FLOORS: Limits = {
  maxBatchBytes: 2048,
  windowBytes: 2048,
  maxMessageBytes: 1024,
  maxHeldBytes: 65_536,
  maxChannels: 4,
  initialCreditBytes: 64,
};

export const DEFAULT_TIMERS: Timers = {
  ackDelayMs: 500,
  resendMs: 2000,
  pingAfterMs: 1500,
  pingTimeoutMs: 2500,
  heartbeatMs: 15_000,
  pollHoldMs: 20_000,
  resumeWindowMs: 120_000,
  unusedTimeoutMs: 15_000,
};

const TIMER_FLOORS: Timers = {
  ackDelayMs: 1,
  resendMs: 10,
  pingAfterMs: 10,
  pingTimeoutMs: 50,
  heartbeatMs: 50,
  pollHoldMs: 50,
  resumeWindowMs: 500,
  unusedTimeoutMs: 500,
};

/** The lower of our value, or the usual one, and the peer's, where it gave one, and never less than the floor (SES-2). */
function lower<K extends string>(
  floors: Record<K, number>,
  usual: Record<K, number>,
  own: Partial<Record<K, number>> | undefined,
  peer: Partial<Record<K, number>> | undefined,
): Record<K, number> {
  const result = { ...floors };
  for (const name in floors)
    result[name] = Math.max(floors[name], Math.min(own?.[name] ?? usual[name], peer?.[name] || Infinity));
  return result;
}

export function settleLimits(own: Partial<Limits> | undefined, peer?: Partial<Limits>): Limits {
  return lower(LIMIT_FLOORS, DEFAULT_LIMITS, own, peer);
}

/** The server's timers for a session. Also keeps them in proportion to each other (LIM-6). */
export function settleTimers(own: Partial<Timers> | undefined, peer?: Partial<Timers>): Timers {
  const timers = lower(TIMER_FLOORS, DEFAULT_TIMERS, own, peer);
  const third = Math.floor(timers.resumeWindowMs / 3);
  return lower(TIMER_FLOORS, DEFAULT_TIMERS, timers, {
    ackDelayMs: timers.resendMs >> 1,
    heartbeatMs: third,
    pollHoldMs: third,
  });
}

/** The timers that a server stated, with any that are missing or below their floor made safe to run on. */
export function statedTimers(stated: Partial<Timers> | undefined): Timers {
  const timers = { ...DEFAULT_TIMERS };
  for (const name of Object.keys(timers) as (keyof Timers)[]) {
    timers[name] = Math.max(TIMER_FLOORS[name], stated?.[name] || timers[name]);
  }
  return timers;
}

/** The largest HTTP body, envelope or event that a receiver takes (LIM-5). */
export function maxBodyBytes(limits: Limits): number {
  return 2 * limits.maxBatchBytes + 256 * KIB;
}

import { create } from "@bufbuild/protobuf";
import {
  type Limits,
  LimitsSchema,
  MessageEncoding,
  type OpenRequest,
  type Timers,
  TimersSchema,
} from "../../gen/towline/v1/session_pb.js";
import type { Terms } from "./wire.js";

export type Numbers<T> = Omit<T, "$typeName" | "$unknown">;

export const LIMIT_FLOORS: Numbers<Limits> = {
  maxBatchBytes: 2048,
  windowBytes: 2048,
  maxMessageBytes: 1024,
  maxHeldBytes: 65_536,
  maxChannels: 4,
  initialCreditBytes: 64,
};

export const TIMER_FLOORS: Numbers<Timers> = {
  ackDelayMs: 1,
  resendMs: 10,
  pingAfterMs: 10,
  pingTimeoutMs: 50,
  heartbeatMs: 50,
  pollHoldMs: 50,
  resumeWindowMs: 500,
  unusedTimeoutMs: 500,
};

/** How the peer wants a session to be. */
export interface Wishes {
  /** The least credit, window and batch size that the protocol allows. */
  readonly tight?: boolean;
  /** As a client, use JSON for requests and messages. A server follows its client. */
  readonly json?: boolean;
  /** As a client, the kinds of channel to accept. By default, none. */
  readonly kinds?: string[];
  /** Send each message in several fragments. */
  readonly fragments?: boolean;
  /** A round trip may take a while, so repeat less eagerly. */
  readonly slow?: boolean;
  /** In place of the usual ones. */
  readonly limits?: Partial<Numbers<Limits>>;
  /** Timers to wish for in place of the usual ones. */
  readonly timers?: Partial<Numbers<Timers>>;
}

export function wishedLimits({ tight, limits }: Wishes): Numbers<Limits> {
  return {
    maxBatchBytes: tight ? LIMIT_FLOORS.maxBatchBytes : 1 << 16,
    windowBytes: tight ? LIMIT_FLOORS.windowBytes : 1 << 18,
    maxMessageBytes: 1 << 15,
    maxHeldBytes: 1 << 22,
    maxChannels: 64,
    initialCreditBytes: tight ? LIMIT_FLOORS.initialCreditBytes : 1 << 16,
    ...limits,
  };
}

/** Timers that repair are short. Those that end a session stay long, so a busy machine cannot trip them. */
export function wishedTimers({ slow, timers }: Wishes): Numbers<Timers> {
  return {
    ackDelayMs: 2,
    resendMs: slow ? 200 : 40,
    pingAfterMs: slow ? 400 : 150,
    pingTimeoutMs: slow ? 2000 : 1000,
    heartbeatMs: 2000,
    pollHoldMs: 1000,
    resumeWindowMs: 120_000,
    unusedTimeoutMs: 60_000,
    ...timers,
  };
}

/** The terms that the peer states as a server (SES-2, SES-3). */
export function settleTerms(wishes: Wishes, request: OpenRequest): Terms {
  return {
    limits: create(LimitsSchema, lower(wishedLimits(wishes), request.limits, LIMIT_FLOORS)),
    timers: create(TimersSchema, lower(wishedTimers(wishes), request.timers, TIMER_FLOORS)),
    json: request.messageEncoding === MessageEncoding.JSON,
  };
}

function lower<K extends string>(
  own: Record<K, number>,
  asked: NoInfer<Record<K, number>> | undefined,
  floors: NoInfer<Record<K, number>>,
): Record<K, number> {
  const settled = { ...own };
  for (const key of Object.keys(own) as K[]) {
    settled[key] = Math.max(floors[key], Math.min(own[key], asked?.[key] || own[key]));
  }
  return settled;
}

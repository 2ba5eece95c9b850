import { MessageEncoding, type OpenRequest } from "../../gen/towline/v1/session_pb.js";
import { Hub } from "../carriers/hub.js";
import { TowlineError } from "../session/errors.js";
import { codecFor } from "../session/json-codec.js";
import { type Limits, PROTOCOL_VERSION, settleLimits, settleTimers, type Timers } from "../session/terms.js";
import type { Agent } from "./agent.js";
import { AgentSession, kindsOf, type Overseer } from "./agent-session.js";

export interface Settings {
  /** Replaces some of the usual limits. */
  readonly limits?: Partial<Limits> | undefined;
  /** Replaces some of the usual timers. */
  readonly timers?: Partial<Timers> | undefined;
}

export interface HostOptions extends Agent, Settings {}

export interface HostedSession {
  readonly hub: Hub;
  readonly agent: AgentSession;
  /** The part of the reply to `Open` that does not depend on the carrier. */
  readonly reply: { version: number; kinds: string[]; limits: Limits; timers: Timers };
}

/** Settles the terms of a new session (SES-1 to SES-3, VER-2), and puts `agent` behind it. */
export function hostSession(
  agent: Agent,
  settings: Settings,
  principal: string,
  request: OpenRequest,
  closed: (error: TowlineError) => void,
  overseer?: Overseer,
): HostedSession {
  if (!request.versions.includes(PROTOCOL_VERSION)) {
    throw new TowlineError("failed_precondition", `this server speaks only version ${PROTOCOL_VERSION}`);
  }
  const limits = settleLimits(settings.limits, request.limits);
  const timers = settleTimers(settings.timers, request.timers);
  const hub: Hub = new Hub({
    terms: { limits, timers, codec: codecFor(request.messageEncoding === MessageEncoding.JSON) },
    accept: (channel) => session.accept(channel),
    closed,
  });
  const session = new AgentSession(agent, principal, hub.session, overseer);
  return { hub, agent: session, reply: { version: PROTOCOL_VERSION, kinds: kindsOf(agent), limits, timers } };
}

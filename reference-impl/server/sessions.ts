import { randomBytes, timingSafeEqual } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  Carrier,
  MessageEncoding,
  type OpenRequest,
  type OpenResponse,
  OpenResponseSchema,
  type SessionKey,
} from "../../gen/towline/v1/session_pb.js";
import type { FoundSession } from "../carriers/http/caller.js";
import { Hub, LOST_SESSION } from "../carriers/hub.js";
import { TowlineError } from "../session/errors.js";
import { type Limits, PROTOCOL_VERSION, settleLimits, settleTimers, type Timers } from "../session/terms.js";
import { type Agent, AgentSession, kindsOf } from "./agent.js";

const SECRET_BYTES = 16;
const LOST: FoundSession = { port: LOST_SESSION, pollHoldMs: 1 };

export interface SessionsOptions extends Agent {
  /** Replaces some of the usual limits. */
  readonly limits?: Partial<Limits>;
  /** Replaces some of the usual timers. */
  readonly timers?: Partial<Timers>;
}

interface Entry extends FoundSession {
  readonly port: Hub;
  readonly principal: string;
  readonly secret: Uint8Array;
}

/** The sessions that this process holds. */
export class Sessions {
  readonly #options: SessionsOptions;
  readonly #entries = new Map<string, Entry>();
  #closed = false;

  constructor(options: SessionsOptions) {
    this.#options = options;
  }

  open(principal: string, request: OpenRequest): OpenResponse {
    if (this.#closed) throw new TowlineError("unavailable", "the server is stopping");
    if (!request.versions.includes(PROTOCOL_VERSION)) {
      throw new TowlineError("failed_precondition", `this server speaks only version ${PROTOCOL_VERSION}`);
    }
    const limits = settleLimits(this.#options.limits, request.limits);
    const timers = settleTimers(this.#options.timers, request.timers);
    const key = { id: randomBytes(12).toString("base64url"), secret: randomBytes(SECRET_BYTES) };
    const agent = new AgentSession(this.#options, principal, () => hub.session);
    const hub: Hub = new Hub({
      terms: { limits, timers, json: request.messageEncoding === MessageEncoding.JSON },
      accept: (channel) => agent.accept(channel),
      closed: () => this.#entries.delete(key.id),
    });
    this.#entries.set(key.id, { port: hub, pollHoldMs: timers.pollHoldMs, principal, secret: key.secret });
    const carriers = [Carrier.DUPLEX, Carrier.SSE, Carrier.POLL];
    const kinds = kindsOf(this.#options);
    return create(OpenResponseSchema, { version: PROTOCOL_VERSION, key, carriers, kinds, limits, timers });
  }

  /** Another principal's session, or one with another secret, looks just like one that does not exist (SEC-3). */
  find(principal: string, key: SessionKey | undefined): FoundSession {
    const entry = key && this.#entries.get(key.id);
    const proved = entry && key.secret.length === SECRET_BYTES && timingSafeEqual(key.secret, entry.secret);
    return proved && entry.principal === principal ? entry : LOST;
  }

  close(): void {
    this.#closed = true;
    for (const { port } of this.#entries.values())
      port.close(new TowlineError("unavailable", "the server is stopping"));
  }
}

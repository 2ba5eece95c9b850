import { randomBytes, timingSafeEqual } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  Carrier,
  type OpenRequest,
  type OpenResponse,
  OpenResponseSchema,
  type SessionKey,
} from "../../gen/towline/v1/session_pb.js";
import type { FoundSession } from "../carriers/http/caller.js";
import { type Hub, LOST_SESSION } from "../carriers/hub.js";
import { TowlineError } from "../session/errors.js";
import { type HostOptions, hostSession } from "./host.js";

const SECRET_BYTES = 16;
const LOST: FoundSession = { port: LOST_SESSION, pollHoldMs: 1 };

interface Entry extends FoundSession {
  readonly port: Hub;
  readonly principal: string;
  readonly secret: Uint8Array;
}

/** The sessions that this process holds. */
export class Sessions {
  readonly #options: HostOptions;
  readonly #entries = new Map<string, Entry>();
  #closed = false;

  constructor(options: HostOptions) {
    this.#options = options;
  }

  open(principal: string, request: OpenRequest): OpenResponse {
    if (this.#closed) throw new TowlineError("unavailable", "the server is stopping");
    const key = { id: randomBytes(12).toString("base64url"), secret: randomBytes(SECRET_BYTES) };
    const options = this.#options;
    const { hub, reply } = hostSession(options, options, principal, request, () =>
      this.#entries.delete(key.id),
    );
    this.#entries.set(key.id, {
      port: hub,
      pollHoldMs: reply.timers.pollHoldMs,
      principal,
      secret: key.secret,
    });
    return create(OpenResponseSchema, {
      ...reply,
      key,
      carriers: [Carrier.DUPLEX, Carrier.SSE, Carrier.POLL],
    });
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

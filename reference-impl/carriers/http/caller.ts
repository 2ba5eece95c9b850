import type { OpenRequest, OpenResponse, SessionKey } from "../../../gen/towline/v1/session_pb.js";
import { TowlineError } from "../../session/errors.js";
import type { SessionPort } from "../hub.js";

export interface FoundSession {
  readonly port: SessionPort;
  readonly pollHoldMs: number;
}

/** What the server's carriers may do for one authenticated request. */
export interface Caller {
  readonly maxBodyBytes: number;
  /** When the request's token expires, in milliseconds since the epoch. */
  readonly expiresAt: number | undefined;
  /** Says how much of an unfinished message a stream holds, whenever that changes. */
  holding(bytes: number): void;
  open(request: OpenRequest): OpenResponse;
  /** The caller's session with this key, or a stand-in that says that it is lost. */
  find(key: SessionKey | undefined): FoundSession;
}

/** The session that a request names (CAR-3). */
export function sessionOf(
  caller: Caller,
  request: { key?: SessionKey | undefined; attachment: number },
): FoundSession {
  if (request.attachment === 0)
    throw new TowlineError("invalid_argument", "the attachment number is missing");
  return caller.find(request.key);
}

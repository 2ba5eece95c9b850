import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { Carrier } from "../carriers/carrier.js";
import type { Terms } from "../session/terms.js";

/** A session that the server has just made, and the ways to reach it. */
export interface OpenedSession {
  readonly terms: Terms;
  /** Best first. */
  readonly carriers: readonly Carrier[];
  /** How long opening took. */
  readonly roundTripMs: number;
  /** Tries once, for a short while, to hand the server one of the last batches. Never rejects. */
  sayGoodbye(batch: Batch): Promise<void>;
}

/** How a client reaches its server: over HTTP, or through a message port. */
export interface Dialer {
  /** Opens a session on which the client accepts channels of these kinds. */
  open(kinds: readonly string[], signal: AbortSignal): Promise<OpenedSession>;
  /** Closes pooled connections, which may be dead or no longer needed. */
  dropIdleConnections(): void;
  close(): void;
}

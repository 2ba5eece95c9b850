import type { Adapter } from "../adapter/adapter.js";
import type { CarrierName } from "../networks/network.js";
import type { Endpoint } from "../peer/connections.js";
import type { PeerServer } from "../peer/server.js";

/** What a check has made happen so far. It shows whether a pass means anything. */
export class Tally {
  sessions = 0;
  /** The faults that struck. */
  faults = 0;
  /** The outcomes that the oracle judged, by kind. */
  readonly judged = new Map<Judgement, number>();
  /** The carriers that were the downlink. */
  readonly carriers = new Set<CarrierName>();

  count(kind: Judgement): void {
    this.judged.set(kind, (this.judged.get(kind) ?? 0) + 1);
  }
}

export type Judgement = "delivered" | "stale" | "cancelled" | "mirrored";

/** The outcome of each channel and document that had only one legal outcome. */
export type Outcomes = Map<string, unknown>;

/** What a check has to work with, whichever the role. */
export interface Stage {
  readonly network: string;
  /** The carriers that the subject has and that work on this network, best first. */
  readonly carriers: readonly CarrierName[];
  readonly exchanges: readonly string[];
  /** Whether a round trip may take a while. */
  readonly slow: boolean;
  readonly patienceMs: number;
  readonly tally: Tally;
}

/** A client under test, on one network. */
export interface ClientStage extends Stage {
  readonly adapter: Adapter;
  readonly server: PeerServer;
  readonly entrance: { readonly url: string; readonly ca?: string; readonly proxy?: string };
}

/** A server under test, on one network. */
export interface ServerStage extends Stage {
  /** Absent for a server that is known only by its URL, and so runs no scripts. */
  readonly adapter: Adapter | undefined;
  readonly endpoint: Endpoint;
}

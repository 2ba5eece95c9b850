import type { Down, Up } from "../../../gen/towline/relay/v1/relay_pb.js";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { OVERHEAD_BYTES, weighFrames } from "../../session/batch.js";

export interface ClusterListener {
  /** Another node's packet. Packets between two nodes come in order, but any may be lost. */
  receive(packet: Uint8Array): void;
  /** This node lost its connection to the others, and with it any number of packets. */
  broken(): void;
}

/** This node's membership of a group that relays requests to each other. `joinCluster` makes one. */
export interface Cluster {
  /** Unique to this run of this process. */
  readonly node: string;
  readonly connected: boolean;
  listen(listener: ClusterListener): void;
  /** Resolves to whether `node` was listening. Never rejects. */
  send(node: string, packet: Uint8Array): Promise<boolean>;
  /** Resolves to true only if `node` has left, or its lease has surely lapsed. Never rejects. */
  isGone(node: string): Promise<boolean>;
  /** Tells the others that this node is gone. */
  leave(): Promise<void>;
}

/** Queues a step of a relayed request for another node. What is left out is absent. */
export type Post<Step extends Up | Down> = (
  node: string,
  step: Pick<Step, "call"> & Partial<Omit<Step, "$typeName" | "$unknown">>,
) => void;

/** Each end of a relayed stream reports what it has taken after this much. */
export const REPORT_BYTES = 64 * 1024;

/** What a batch counts for in the relay's flow control. Both nodes have to reckon alike. */
export function relayWeight(batch: Batch): number {
  const signals = 1 + batch.credits.length + batch.blocked.length + batch.cancels.length;
  return weighFrames(batch) + signals * OVERHEAD_BYTES;
}

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type Packet, PacketSchema } from "../../../gen/towline/relay/v1/relay_pb.js";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import type { SessionKey } from "../../../gen/towline/v1/session_pb.js";
import type { FoundSession } from "../../carriers/http/caller.js";
import { type ErrorSink, guarded } from "../../exchanges/faults.js";
import { settleLimits, settleTimers } from "../../session/terms.js";
import type { Settings } from "../host.js";
import type { Sessions } from "../sessions.js";
import { type Cluster, relayWeight } from "./cluster.js";
import { Edge, relayFailure } from "./edge.js";
import { Owner } from "./owner.js";

/** A session's id is its owner's, a dot, and a part of its own. */
const SESSION_ID = /^([\w-]{16})\.[\w-]{16}$/;
/** A packet leaves early once it weighs this much. */
const PACKET_BYTES = 256 * 1024;
/** How much longer than the owner's hold a relayed `Poll` waits for an answer that may have been lost. */
const POLL_SLACK_MS = 1000;

/** Passes requests to the nodes that own their sessions, and serves those that other nodes pass here (NOD-1). */
export class Relay {
  readonly #cluster: Cluster;
  readonly #edge: Edge;
  readonly #owner: Owner;
  readonly #pollHoldMs: number;
  /** What leaves for each node at the end of this turn of the event loop. */
  readonly #outbox = new Map<string, { readonly packet: Packet; bytes: number }>();
  /** Nodes whose fate has been asked for. */
  readonly #asking = new Set<string>();

  constructor(cluster: Cluster, sessions: Sessions, settings: Settings, onError: ErrorSink) {
    this.#cluster = cluster;
    this.#pollHoldMs = settleTimers(settings.timers).pollHoldMs + POLL_SLACK_MS;
    this.#edge = new Edge(
      (node, up) =>
        this.#packet(node, up.batch).ups.push({
          $typeName: "towline.relay.v1.Up",
          takenBytes: 0n,
          end: false,
          ...up,
        }),
      2 * settleLimits(settings.limits).windowBytes + PACKET_BYTES,
    );
    this.#owner = new Owner(
      (node, down) =>
        this.#packet(node, down.batch).downs.push({
          $typeName: "towline.relay.v1.Down",
          takenBytes: 0n,
          end: false,
          ...down,
        }),
      sessions,
    );
    cluster.listen({
      receive: (bytes) => guarded(() => this.#receive(bytes), onError),
      broken: () => this.#abandonAll(),
    });
  }

  /** A stand-in for the session, if its id names another node. */
  find(principal: string, key: SessionKey | undefined): FoundSession | undefined {
    if (!key || key.id.startsWith(this.#cluster.node)) return undefined;
    const owner = SESSION_ID.exec(key.id)?.[1];
    if (!owner) return undefined;
    if (!this.#cluster.connected) throw relayFailure();
    return { port: this.#edge.port(owner, principal, key), pollHoldMs: this.#pollHoldMs };
  }

  /** Looks at the lease of each node that shares a request with this one, since a dead node says nothing. */
  sweep(): void {
    for (const node of this.#peers()) void this.#check(node, false);
  }

  /** Ends every relayed request, so that its client resumes through another node. */
  close(): void {
    this.#abandonAll();
    this.#flush();
  }

  #flush(): void {
    for (const node of [...this.#outbox.keys()]) void this.#send(node);
  }

  #abandonAll(): void {
    for (const node of this.#peers()) this.#abandon(node, false);
  }

  #peers(): Set<string> {
    return new Set([...this.#edge.calls.keys(), ...this.#owner.sinks.keys()]);
  }

  #receive(bytes: Uint8Array): void {
    const { from, ups, downs } = fromBinary(PacketSchema, bytes, { readUnknownFields: false });
    for (const up of ups) this.#owner.handle(from, up);
    for (const down of downs) this.#edge.handle(from, down);
  }

  #packet(node: string, batch: Batch | undefined): Packet {
    if ((this.#outbox.get(node)?.bytes ?? 0) >= PACKET_BYTES) void this.#send(node);
    if (this.#outbox.size === 0) setImmediate(() => this.#flush());
    const queued = this.#outbox.get(node) ?? {
      packet: create(PacketSchema, { from: this.#cluster.node }),
      bytes: 0,
    };
    this.#outbox.set(node, queued);
    if (batch) queued.bytes += relayWeight(batch);
    return queued.packet;
  }

  async #send(node: string): Promise<void> {
    const queued = this.#outbox.get(node);
    this.#outbox.delete(node);
    const heard = !queued || (await this.#cluster.send(node, toBinary(PacketSchema, queued.packet)));
    if (!heard && (this.#edge.calls.has(node) || this.#owner.sinks.has(node))) await this.#check(node, true);
  }

  /** Ends what goes through `node` if it is gone, or if a packet to it was lost. */
  async #check(node: string, packetLost: boolean): Promise<void> {
    if (!packetLost && this.#asking.has(node)) return;
    this.#asking.add(node);
    const gone = await this.#cluster.isGone(node);
    this.#asking.delete(node);
    if (gone || packetLost) this.#abandon(node, gone);
  }

  #abandon(node: string, gone: boolean): void {
    this.#edge.abandon(node, gone);
    this.#owner.abandon(node);
  }
}

import { CallKind, type Down, type Start, type Up } from "../../../gen/towline/relay/v1/relay_pb.js";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import type { FoundSession } from "../../carriers/http/caller.js";
import type { SessionPort, Sink } from "../../carriers/hub.js";
import { emptyBatch } from "../../session/batch.js";
import type { Sessions } from "../sessions.js";
import { type Post, REPORT_BYTES, relayWeight } from "./cluster.js";

/** How much of one stream may be on its way to the node that has its connection, or waiting there. */
const WINDOW_BYTES = 1024 * 1024;

/** The requests that other nodes have received for this node's sessions. */
export class Owner {
  /** By the other node's id, then by their number. */
  readonly sinks = new Map<string, Map<bigint, RelayedSink>>();
  readonly post: Post<Down>;
  readonly #sessions: Sessions;

  constructor(post: Post<Down>, sessions: Sessions) {
    this.post = post;
    this.#sessions = sessions;
  }

  handle(edge: string, up: Up): void {
    const sink = this.sinks.get(edge)?.get(up.call);
    if (sink) sink.handle(up);
    else if (up.start) this.#start(edge, up, up.start);
    else if (!up.end) this.post(edge, { call: up.call, end: true });
  }

  /** Lets go of the attachments that go through one node. Their sessions live on. */
  abandon(edge: string): void {
    for (const sink of this.sinks.get(edge)?.values() ?? []) sink.end();
  }

  /** The owner checks the principal and the secret itself, as for a request of its own (NOD-2). */
  #start(
    edge: string,
    { call, batch }: Up,
    { kind, principal, session, secretDigest, attachment }: Start,
  ): void {
    const found = this.#sessions.findByDigest(principal, session, secretDigest);
    if (kind === CallKind.APPEND) {
      // This node's own sessions answer at once.
      this.post(edge, {
        call,
        batch: found.port.append(attachment, batch ?? emptyBatch()) as Batch,
        end: true,
      });
      return;
    }
    const sink = new RelayedSink(this, edge, call, found, attachment, kind === CallKind.POLL);
    this.sinks.set(edge, (this.sinks.get(edge) ?? new Map()).set(call, sink));
    found.port.attach(attachment, sink, batch);
  }
}

/** Stands in for a stream or a `Poll` whose connection is at another node. */
class RelayedSink implements Sink {
  readonly single: boolean;
  readonly #owner: Owner;
  readonly #edge: string;
  readonly #call: bigint;
  readonly #port: SessionPort;
  readonly #attachment: number;
  readonly #hold: NodeJS.Timeout | undefined;
  #sentBytes = 0;
  #edgeTookBytes = 0;
  #takenBytes = 0;
  #reportedBytes = 0;

  constructor(
    owner: Owner,
    edge: string,
    call: bigint,
    found: FoundSession,
    attachment: number,
    single: boolean,
  ) {
    this.single = single;
    this.#owner = owner;
    this.#edge = edge;
    this.#call = call;
    this.#port = found.port;
    this.#attachment = attachment;
    // Only the owner knows the session's timers (POL-2).
    if (single) this.#hold = setTimeout(() => this.end(), found.pollHoldMs);
  }

  get writable(): boolean {
    return this.#sentBytes - this.#edgeTookBytes < WINDOW_BYTES;
  }

  send(batch: Batch): void {
    if (this.single) this.#detach();
    else this.#sentBytes += relayWeight(batch);
    this.#owner.post(this.#edge, { call: this.#call, batch, end: this.single });
  }

  end(): void {
    if (this.#detach()) this.#owner.post(this.#edge, { call: this.#call, end: true });
  }

  handle({ batch, takenBytes, end }: Up): void {
    if (end) this.#detach();
    if (takenBytes > this.#edgeTookBytes) {
      this.#edgeTookBytes = Number(takenBytes);
      this.#port.drain();
    }
    if (!batch) return;
    this.#takenBytes += relayWeight(batch);
    if (this.#takenBytes - this.#reportedBytes >= REPORT_BYTES) {
      this.#reportedBytes = this.#takenBytes;
      this.#owner.post(this.#edge, { call: this.#call, takenBytes: BigInt(this.#takenBytes) });
    }
    this.#port.receive(this.#attachment, batch);
  }

  /** Returns whether it was still attached. */
  #detach(): boolean {
    const sinks = this.#owner.sinks.get(this.#edge);
    if (!sinks?.delete(this.#call)) return false;
    if (sinks.size === 0) this.#owner.sinks.delete(this.#edge);
    clearTimeout(this.#hold);
    this.#port.detach(this.#attachment, this);
    return true;
  }
}

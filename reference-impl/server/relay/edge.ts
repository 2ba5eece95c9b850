import { CallKind, type Down, type Up } from "../../../gen/towline/relay/v1/relay_pb.js";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import type { SessionKey } from "../../../gen/towline/v1/session_pb.js";
import { LOST_SESSION, type SessionPort, type Sink } from "../../carriers/hub.js";
import { TowlineError } from "../../session/errors.js";
import { digestOf } from "../sessions.js";
import { type Post, REPORT_BYTES, relayWeight } from "./cluster.js";

/** How long an `Append` waits for an owner that holds its lease and says nothing. */
const APPEND_TIMEOUT_MS = 10_000;

export function relayFailure(): TowlineError {
  return new TowlineError("unavailable", "the node that holds the session cannot be reached just now");
}

/** The requests that this node has received for other nodes' sessions. */
export class Edge {
  /** By the owner's id, then by their number. */
  readonly calls = new Map<string, Map<bigint, RelayedCall>>();
  readonly post: Post<Up>;
  /** How much of one stream may be on its way to the owner. An honest client's window is smaller. */
  readonly windowBytes: number;
  #lastNumber = 0n;

  constructor(post: Post<Up>, windowBytes: number) {
    this.post = post;
    this.windowBytes = windowBytes;
  }

  port(owner: string, principal: string, key: SessionKey): SessionPort {
    return new RelayedCall(this, owner, ++this.#lastNumber, principal, key);
  }

  handle(owner: string, down: Down): void {
    const call = this.calls.get(owner)?.get(down.call);
    if (call) call.handle(down);
    else if (!down.end) this.post(owner, { call: down.call, end: true });
  }

  /** Ends the requests for one owner's sessions: as lost if it is gone, and otherwise to be tried again (NOD-3). */
  abandon(owner: string, gone: boolean): void {
    for (const call of this.calls.get(owner)?.values() ?? []) call.abandon(gone);
  }
}

/** Stands in for another node's session, for one request. */
class RelayedCall implements SessionPort {
  readonly #edge: Edge;
  readonly #owner: string;
  readonly #call: bigint;
  readonly #principal: string;
  readonly #session: string;
  readonly #secretDigest: Uint8Array;
  /** Absent once the request is over. */
  #sink: Sink | undefined;
  #sentBytes = 0;
  #ownerTookBytes = 0;
  #takenBytes = 0;
  #reportedBytes = 0;

  constructor(edge: Edge, owner: string, call: bigint, principal: string, key: SessionKey) {
    this.#edge = edge;
    this.#owner = owner;
    this.#call = call;
    this.#principal = principal;
    this.#session = key.id;
    this.#secretDigest = digestOf(key.secret);
  }

  attach(attachment: number, sink: Sink, batch: Batch | undefined): void {
    this.#start(sink.single ? CallKind.POLL : CallKind.STREAM, attachment, sink, batch);
  }

  append(attachment: number, batch: Batch): Promise<Batch> {
    return new Promise<Batch>((resolve, reject) => {
      const timer = setTimeout(() => this.abandon(false), APPEND_TIMEOUT_MS);
      const end = (error = relayFailure()): void => {
        clearTimeout(timer);
        reject(error);
      };
      const send = (reply: Batch): void => {
        clearTimeout(timer);
        resolve(reply);
      };
      this.#start(CallKind.APPEND, attachment, { single: true, writable: true, send, end }, batch);
    });
  }

  detach(): void {
    if (this.#forget()) this.#edge.post(this.#owner, { call: this.#call, end: true });
  }

  drain(): void {
    if (!this.#sink?.writable || this.#takenBytes - this.#reportedBytes < REPORT_BYTES) return;
    this.#reportedBytes = this.#takenBytes;
    this.#edge.post(this.#owner, { call: this.#call, takenBytes: BigInt(this.#takenBytes) });
  }

  receive(_attachment: number, batch: Batch): void {
    // A carrier may lose batches, so one past the window is dropped and not queued.
    if (!this.#sink || this.#sentBytes - this.#ownerTookBytes > this.#edge.windowBytes) return;
    this.#sentBytes += relayWeight(batch);
    this.#edge.post(this.#owner, { call: this.#call, batch });
  }

  handle({ batch, takenBytes, end }: Down): void {
    const sink = this.#sink;
    if (end) this.#forget();
    this.#ownerTookBytes = Math.max(this.#ownerTookBytes, Number(takenBytes));
    if (batch) {
      this.#takenBytes += relayWeight(batch);
      sink?.send(batch);
      this.drain();
    }
    if (end && !(batch && sink?.single)) sink?.end();
  }

  abandon(gone: boolean): void {
    const sink = this.#sink;
    if (!sink) return;
    if (gone) {
      this.#forget();
      LOST_SESSION.attach(0, sink, undefined);
    } else {
      this.detach();
      sink.end(relayFailure());
    }
  }

  #start(kind: CallKind, attachment: number, sink: Sink, batch: Batch | undefined): void {
    const { calls } = this.#edge;
    this.#sink = sink;
    calls.set(this.#owner, (calls.get(this.#owner) ?? new Map()).set(this.#call, this));
    this.#edge.post(this.#owner, {
      call: this.#call,
      batch,
      start: {
        $typeName: "towline.relay.v1.Start",
        kind,
        attachment,
        principal: this.#principal,
        session: this.#session,
        secretDigest: this.#secretDigest,
      },
    });
  }

  /** Returns whether the request was still under way. */
  #forget(): boolean {
    const calls = this.#edge.calls.get(this.#owner);
    this.#sink = undefined;
    if (!calls?.delete(this.#call)) return false;
    if (calls.size === 0) this.#edge.calls.delete(this.#owner);
    return true;
  }
}

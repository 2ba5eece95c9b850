import { create } from "@bufbuild/protobuf";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import {
  AppendRequestSchema,
  AppendResponseSchema,
  type SessionKey,
} from "../../../gen/towline/v1/session_pb.js";
import { encode } from "../../session/codec.js";
import type { Attachment, AttachmentListener } from "../carrier.js";
import { cutShort } from "./call.js";
import type { Method } from "./routes.js";
import type { Service } from "./service.js";
import type { HttpCall } from "./transport.js";

/** Enough to fill the window with batches of a fifth each, and with the downlink, a browser's six connections. */
const MAX_CALLS = 5;

/** What an HTTP carrier needs to know of its session. */
export interface HttpSession {
  readonly service: Service;
  readonly key: SessionKey;
  readonly maxBodyBytes: number;
}

/** The batch in a unary reply. An empty body decodes without one, and is not the server's (CAR-4). */
export function batchOf(method: Method, reply: { batch?: Batch | undefined }): Batch {
  if (!reply.batch) throw cutShort(method);
  return reply.batch;
}

/** An attachment that sends by `Append`, as `sse` and `poll` do. */
export class Uplink implements Attachment {
  /** The call that brings batches down. */
  down: HttpCall | undefined;
  closed = false;
  readonly #session: HttpSession;
  readonly #number: number;
  readonly #listener: AttachmentListener;
  readonly #calls = new Set<HttpCall>();
  /** The highest sequence number that it has carried. */
  #sent = 0;

  constructor(session: HttpSession, number: number, listener: AttachmentListener) {
    this.#session = session;
    this.#number = number;
    this.#listener = listener;
    // The downlink keeps its connection, and the first `Append` should not have to wait for another.
    session.service.transport.expect?.("post", 2);
  }

  get writable(): boolean {
    return this.#calls.size < MAX_CALLS;
  }

  /** One more call, so that a cancel or a keystroke need not wait for an upload to end. */
  get takesUrgent(): boolean {
    return this.#calls.size <= MAX_CALLS;
  }

  send(batch: Batch): void {
    const { service, key, maxBodyBytes } = this.#session;
    const body = encode(
      AppendRequestSchema,
      create(AppendRequestSchema, { key, attachment: this.#number, batch }),
    );
    this.#sent = Math.max(this.#sent, batch.frames.at(-1)?.sequence ?? 0);
    // Calls that overlap are an upload. One connection is for this call, and one stands ready for a cancel.
    if (this.#calls.size > 1 && this.writable) service.transport.expect?.("post", 2);
    const ahead = this.writable ? [] : [...this.#calls];
    const call = service.unary(
      { method: "Append", body, reply: AppendResponseSchema, maxBytes: maxBodyBytes },
      {
        reply: (reply) => {
          this.#calls.delete(call);
          const answer = batchOf("Append", reply);
          // A ping has passed calls that have nothing left to deliver. Their replies were lost, and no time-out would say so.
          if (answer.ack >= this.#sent) this.#abort(ahead);
          this.#listener.acknowledge(answer);
        },
        fail: (error) => this.#listener.fail(error),
      },
    );
    this.#calls.add(call);
  }

  close(): void {
    this.closed = true;
    this.down?.abort();
    this.#abort(this.#calls);
  }

  #abort(calls: Iterable<HttpCall>): void {
    for (const call of calls) if (this.#calls.delete(call)) call.abort();
  }
}

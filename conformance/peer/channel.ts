import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { FinishSchema, type Frame } from "../../gen/towline/v1/batch_pb.js";
import { type Code, type Status, StatusSchema } from "../../gen/towline/v1/status_pb.js";
import { messageOf, Violation } from "../watch.js";
import { codeName, decode, encode, OVERHEAD, type Terms } from "./wire.js";

/** The part of a session that its channels use. */
export interface ChannelOwner {
  readonly terms: Terms;
  readonly fragments: boolean;
  /** `weight` is that of the message that the frame starts, if it starts one. */
  enqueue(channel: PeerChannel, body: Frame["body"], weight?: number): void;
  flushSoon(): void;
}

const FRAGMENT_BYTES = 512;

/** One channel at the peer. It checks each of the subject's frames against the channel rules. */
export class PeerChannel {
  /** The subject's whole messages so far. */
  readonly messages: Uint8Array[] = [];
  onMessage: ((bytes: Uint8Array) => void) | undefined;
  finished = false;
  /** Whether the peer has cancelled its own channel. */
  cancelled = false;
  /** From whichever end is the acceptor. */
  status: Status | undefined;
  /** The weight that the peer has sent, and may send. */
  sentWeight = 0;
  sendLimit: number;
  /** The weight that the subject has sent, and may send. */
  receivedWeight = 0;
  receiveLimit: number;
  /** How often the subject has said `blocked`. */
  blockedSignals = 0;
  readonly #owner: ChannelOwner;
  #fragments: Uint8Array[] = [];

  constructor(
    owner: ChannelOwner,
    readonly id: number,
    readonly kind: string,
    /** Whether the peer opened it. */
    readonly own: boolean,
  ) {
    this.#owner = owner;
    this.sendLimit = owner.terms.limits.initialCreditBytes;
    this.receiveLimit = this.sendLimit;
  }

  /** The name of the code with which the channel ended, once it has. */
  get code(): string | undefined {
    return this.status && codeName(this.status);
  }

  send<D extends DescMessage>(schema: D, message: MessageInitShape<D>): void {
    this.sendBytes(encode(schema, message, this.#owner.terms.json));
  }

  sendBytes(bytes: Uint8Array): void {
    const wanted = this.#owner.fragments ? Math.ceil(bytes.length / 3) : bytes.length;
    const size = Math.max(1, Math.min(wanted, FRAGMENT_BYTES));
    for (let at = 0; at === 0 || at < bytes.length; at += size) {
      const value = bytes.subarray(at, at + size);
      const weight = at === 0 ? bytes.length + OVERHEAD : undefined;
      this.#owner.enqueue(this, { case: at + size < bytes.length ? "fragment" : "message", value }, weight);
    }
  }

  finish(): void {
    this.#owner.enqueue(this, { case: "finish", value: create(FinishSchema) });
  }

  end(code: Code): void {
    this.status = create(StatusSchema, { code });
    this.#owner.enqueue(this, { case: "end", value: this.status });
  }

  cancel(): void {
    this.cancelled = true;
    this.#owner.flushSoon();
  }

  /** Decodes one of the subject's messages. */
  read<D extends DescMessage>(schema: D, bytes: Uint8Array): MessageShape<D> {
    try {
      return decode(schema, bytes, this.#owner.terms.json);
    } catch (error) {
      throw new Violation("CHN-10", `a whole ${schema.name} on channel ${this.id}`, messageOf(error));
    }
  }

  /** Takes the subject's next frame, other than `open`. */
  take(body: Frame["body"]): void {
    const seen = `${body.case} on channel ${this.id}`;
    if (this.own && this.status) {
      throw new Violation("CHN-6", "no frame after the channel's end", seen);
    }
    if (this.finished) {
      throw new Violation("CHN-5", "no frame after finish", seen);
    }
    if (body.case === "message" || body.case === "fragment") {
      this.#takeBytes(body.value, body.case === "message");
    } else if (body.case === "finish") {
      if (this.own || this.#fragments.length > 0) {
        throw new Violation("CHN-5", "finish only from the opener, between messages", seen);
      }
      this.finished = true;
    } else if (body.case === "end") {
      if (!this.own) {
        throw new Violation("CHN-6", "end only from the acceptor", seen);
      }
      this.status = body.value;
      if (this.code === "OK" && this.#fragments.length > 0) {
        throw new Violation("CHN-7", "OK only after every message", `${seen}, inside a message`);
      }
    }
  }

  #takeBytes(bytes: Uint8Array, last: boolean): void {
    if (this.#fragments.length === 0 && this.receivedWeight >= this.receiveLimit) {
      const seen = `one after a weight of ${this.receivedWeight}, with a limit of ${this.receiveLimit}`;
      throw new Violation("CRD-1", `no message without credit on channel ${this.id}`, seen);
    }
    this.#fragments.push(bytes);
    const length = this.#fragments.reduce((sum, fragment) => sum + fragment.length, 0);
    const { maxMessageBytes } = this.#owner.terms.limits;
    if (length > maxMessageBytes) {
      throw new Violation("LIM-1", `messages of at most ${maxMessageBytes} bytes`, `one of ${length}`);
    }
    if (last) {
      const message = Buffer.concat(this.#fragments);
      this.#fragments = [];
      this.receivedWeight += length + OVERHEAD;
      this.messages.push(message);
      this.onMessage?.(message);
    }
  }
}

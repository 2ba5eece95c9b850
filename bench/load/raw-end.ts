import type { Duplex, Readable, Writable } from "node:stream";
import { create, type DescMessage, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import type { Batch, BatchSchema, FrameSchema } from "../../gen/towline/v1/batch_pb.js";
import { DuplexRequestSchema, DuplexResponseSchema } from "../../gen/towline/v1/session_pb.js";
import { envelope, envelopeReader } from "../../reference-impl/carriers/duplex/envelope.js";
import { Waiter } from "../../reference-impl/exchanges/waiter.js";
import { decode } from "../../reference-impl/session/codec.js";
import { fromStatus } from "../../reference-impl/session/errors.js";

export type Body = NonNullable<MessageInitShape<typeof FrameSchema>["body"]>;
export const MIB = 2 ** 20;

export function bytesOf<D extends DescMessage>(schema: D, init: MessageInitShape<D>): Uint8Array {
  return toBinary(schema, create(schema, init));
}

export function message<D extends DescMessage>(schema: D, init: MessageInitShape<D>): Body {
  return { case: "message", value: bytesOf(schema, init) };
}

export function opening(kind: string): Body {
  return { case: "open", value: { kind } };
}

/** One end of a `duplex` stream that keeps no rule. It plays either role. */
export class RawEnd {
  readonly role: "client" | "server";
  readonly input: Readable;
  /** The number of the last frame sent. */
  sequence = 0;
  /** The code that the other end refused us with, once it has. */
  refusal: string | undefined;
  /** Called with each batch that arrives. */
  onBatch: ((batch: Batch) => void) | undefined;
  readonly #output: Writable;
  readonly #waiter = new Waiter();
  #over = false;
  #channel: number;

  constructor(role: RawEnd["role"], stream: Duplex) {
    this.role = role;
    this.input = stream;
    this.#output = stream;
    this.#channel = role === "client" ? -1 : 0;
    const read = envelopeReader(16 * MIB, (bytes, flags) => {
      if (flags) {
        this.refusal ??= JSON.parse(Buffer.from(bytes).toString()).error?.code;
        this.#over = true;
      }
      const { batch } = flags
        ? {}
        : decode(role === "client" ? DuplexResponseSchema : DuplexRequestSchema, bytes);
      if (batch?.close) this.refusal ??= fromStatus(batch.close)?.code;
      if (batch) this.onBatch?.(batch);
      this.#waiter.wake();
    });
    stream.on("data", read).on("drain", () => this.#waiter.wake());
    stream
      .on("error", () => {})
      .on("close", () => {
        this.#over = true;
        this.#waiter.wake();
      });
  }

  get live(): boolean {
    return !this.#over && !this.refusal;
  }

  nextChannel(): number {
    this.#channel += 2;
    return this.#channel;
  }

  /** Resolves once `holds` does, or the stream is over. */
  async until(holds: () => boolean): Promise<void> {
    while (this.live && !holds()) await this.#waiter.wait();
  }

  async write(bytes: Uint8Array): Promise<void> {
    if (this.live) this.#output.write(bytes);
    await this.until(() => !this.#output.writableNeedDrain);
  }

  /** `first` is for a client's first message. */
  send(
    batch: MessageInitShape<typeof BatchSchema>,
    first?: MessageInitShape<typeof DuplexRequestSchema>,
  ): Promise<void> {
    const bytes =
      this.role === "client"
        ? bytesOf(DuplexRequestSchema, { key: first?.key, attachment: first?.attachment, batch })
        : bytesOf(DuplexResponseSchema, { batch });
    return this.write(envelope(bytes));
  }

  frames(channel: number, ...bodies: Body[]): Promise<void> {
    return this.send({ frames: bodies.map((body) => ({ sequence: ++this.sequence, channel, body })) });
  }

  /** Runs `step` this many times, or until the stream is over. */
  async repeat(times: number, step: (index: number) => Promise<unknown>): Promise<void> {
    for (let i = 0; i < times && this.live; i++) await step(i);
  }

  close(): void {
    this.#output.destroy();
  }
}

// Puts batches into words, from their bytes alone.
import { BatchSchema, type Frame } from "../../dist/gen/towline/v1/batch_pb.js";
import {
  CompletionRequestSchema,
  CompletionResponseSchema,
} from "../../dist/gen/towline/v1/completion_pb.js";
import { DocumentRequestSchema, Verdict } from "../../dist/gen/towline/v1/document_pb.js";
import { Code } from "../../dist/gen/towline/v1/status_pb.js";
import { KINDS } from "../../dist/reference-impl/exchanges/kinds.js";
import { decode } from "../../dist/reference-impl/session/codec.js";
import type { Direction, Passage } from "./faulty-port.js";

export interface Sighting extends Passage {
  /** What matters most in it. `signal` is for acknowledgements, pings and the like. */
  readonly kind: "frames" | "resend" | "cancel" | "signal";
  readonly summary: string;
  /** How many of its frames have been sent before. */
  readonly resent: number;
  /** How many channels it is the first to cancel. */
  readonly cancelled: number;
}

/** Watches one session. */
export class Wiretap {
  readonly #highest = { up: 0, down: 0 };
  readonly #kinds = new Map<number, string>();
  readonly #cancelled = new Set<number>();
  /** The channels and directions that are in the middle of a fragmented message. */
  readonly #fragmented = new Set<string>();

  read(passage: Passage): Sighting {
    const { direction, bytes } = passage;
    const { frames, cancels, ack, ping, pong, credits } = decode(BatchSchema, bytes);
    const fresh = frames.filter(({ sequence }) => sequence > this.#highest[direction]);
    const old = frames.filter((frame) => !fresh.includes(frame)).map(({ sequence }) => sequence);
    this.#highest[direction] = fresh.at(-1)?.sequence ?? this.#highest[direction];
    const cancelled = cancels.filter((channel) => !this.#cancelled.has(channel));
    for (const channel of cancelled) this.#cancelled.add(channel);
    const news = [
      ...cancels.map((channel) => `cancel channel ${channel}`),
      ...(old.length > 0 ? [`#${old[0]}${old.length > 1 ? ` to #${old.at(-1)}` : ""} again`] : []),
      ...fresh.map((frame) => `#${frame.sequence} ${this.#describe(frame, direction)}`),
    ];
    const signals = Object.entries({ ack, ping, pong, credits: credits.length })
      .filter(([, value]) => value > 0)
      .map((signal) => signal.join(" "));
    const kind = cancels.length ? "cancel" : old.length ? "resend" : fresh.length ? "frames" : "signal";
    const summary = (kind === "signal" ? signals : news).join(", ");
    return { ...passage, kind, summary, resent: old.length, cancelled: cancelled.length };
  }

  #describe({ channel, body }: Frame, direction: Direction): string {
    if (body.case === "open") {
      this.#kinds.set(channel, body.value.kind);
      return `open ${body.value.kind}`;
    }
    if (body.case === "end") return `end ${Code[body.value.code]}`;
    if (body.case === "fragment") this.#fragmented.add(direction + channel);
    if (body.case !== "message") return body.case ?? "unknown";
    if (this.#fragmented.delete(direction + channel)) return "last fragment";
    return this.#kinds.get(channel) === KINDS.completion
      ? describeCompletion(body.value, direction)
      : describeDocument(body.value, direction);
  }
}

function describeCompletion(bytes: Uint8Array, direction: Direction): string {
  if (direction === "up") return `request v${decode(CompletionRequestSchema, bytes).anchor?.version}`;
  const { chunks } = decode(CompletionResponseSchema, bytes);
  return chunks ? JSON.stringify(chunks.text) : "anchor";
}

function describeDocument(bytes: Uint8Array, direction: Direction): string {
  // The scripted agent pushes nothing else.
  if (direction === "down") return "resync";
  const { body } = decode(DocumentRequestSchema, bytes);
  if (body.case === "snapshot") return `snapshot v${body.value.version}`;
  if (body.case === "change") return `change v${body.value.baseVersion + 1}`;
  return body.value?.verdict === Verdict.ACCEPTED ? "accepted" : "rejected";
}

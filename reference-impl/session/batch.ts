import type { Batch, Frame } from "../../gen/towline/v1/batch_pb.js";
import { MAX_STATUS_MESSAGE_BYTES } from "./errors.js";

export type FrameBody = Frame["body"];

/** What a frame or a message weighs beyond its content. */
export const OVERHEAD_BYTES = 32;

/**
 * The most content that we put in one frame. A numbered frame cannot be split later, so it has to fit through
 * the tightest path: some firewalls refuse request bodies above 8 KiB.
 */
export const FRAGMENT_BYTES = 4096;

/** Room for the heaviest frame that cannot be split: an `end` with the longest message. */
export const MIN_ROOM_BYTES = MAX_STATUS_MESSAGE_BYTES + OVERHEAD_BYTES;

export function utf8Length(text: string): number {
  // Kinds are weighed several times for each channel, and encoding even a short text costs a microsecond.
  return /^\p{ASCII}*$/u.test(text) ? text.length : new TextEncoder().encode(text).length;
}

export function weigh(body: FrameBody): number {
  switch (body.case) {
    case "message":
    case "fragment":
      return OVERHEAD_BYTES + body.value.length;
    case "open":
      return OVERHEAD_BYTES + utf8Length(body.value.kind);
    case "end":
      return OVERHEAD_BYTES + utf8Length(body.value.message);
    default:
      return OVERHEAD_BYTES;
  }
}

/** A batch with nothing in it. A literal, because `create` walks the schema on every call. */
export function emptyBatch(): Batch {
  return {
    $typeName: "towline.v1.Batch",
    frames: [],
    ack: 0,
    credits: [],
    blocked: [],
    cancels: [],
    ping: 0,
    pong: 0,
    sent: 0,
    choice: 0,
    close: undefined,
    draining: false,
  };
}

/** The weight of a batch's frames. */
export function weighFrames({ frames }: Batch): number {
  let weight = 0;
  for (const { body } of frames) weight += weigh(body);
  return weight;
}

const MIN_PART_BYTES = 16 * 1024;

/** Adds to the parts of an unfinished body. Short ones are merged, or a trickle would cost an object for each byte. */
export function gather(parts: Uint8Array[], bytes: Uint8Array): void {
  const last = parts.at(-1);
  if (!last || last.length >= MIN_PART_BYTES) parts.push(bytes);
  else parts[parts.length - 1] = joinBytes([last, bytes], last.length + bytes.length);
}

/** Joins byte arrays whose lengths add up to `length`. */
export function joinBytes(parts: readonly Uint8Array[], length: number): Uint8Array {
  if (parts.length === 1 && parts[0]) return parts[0];
  const joined = new Uint8Array(length);
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

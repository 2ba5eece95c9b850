import { allocate } from "../../runtime/platform.js";
import { gather, joinBytes } from "../../session/batch.js";
import { TowlineError } from "../../session/errors.js";

// gRPC and the Connect protocol frame a stream alike: a byte of flags, a 32-bit length, then the message.
const HEADER_BYTES = 5;
const COMPRESSED = 1;
/** In the Connect protocol, marks the last envelope of a reply, which holds JSON. */
export const END_OF_STREAM = 2;

export function envelope(message: Uint8Array, flags = 0): Uint8Array {
  const { length } = message;
  const bytes = allocate(HEADER_BYTES + length);
  bytes[0] = flags;
  bytes[1] = length >>> 24;
  bytes[2] = length >>> 16;
  bytes[3] = length >>> 8;
  bytes[4] = length;
  bytes.set(message, HEADER_BYTES);
  return bytes;
}

/**
 * Returns a function that takes a stream's bytes, split anywhere, and passes on the messages in its envelopes. It
 * returns how much it holds of an unfinished one.
 */
export function envelopeReader(
  maxBytes: number,
  receive: (message: Uint8Array, flags: number) => void,
): (bytes: Uint8Array) => number {
  let parts: Uint8Array[] = [];
  let heldBytes = 0;
  let neededBytes = HEADER_BYTES;
  return (chunk) => {
    gather(parts, chunk);
    heldBytes += chunk.length;
    if (heldBytes < neededBytes) return heldBytes;
    const bytes = joinBytes(parts, heldBytes);
    let offset = 0;
    for (neededBytes = HEADER_BYTES; bytes.length - offset >= HEADER_BYTES; neededBytes = HEADER_BYTES) {
      const flags = bytes[offset] as number;
      let length = 0;
      for (let i = 1; i < HEADER_BYTES; i++) length = length * 256 + (bytes[offset + i] as number);
      if (flags & COMPRESSED)
        throw new TowlineError("unimplemented", "compressed messages are not supported");
      if (length > maxBytes) {
        throw new TowlineError(
          "resource_exhausted",
          `a message of ${length} bytes is over the limit of ${maxBytes}`,
        );
      }
      neededBytes += length;
      if (bytes.length - offset < neededBytes) break;
      receive(bytes.subarray(offset + HEADER_BYTES, offset + neededBytes), flags);
      offset += neededBytes;
    }
    heldBytes = bytes.length - offset;
    parts = heldBytes > 0 ? [bytes.subarray(offset)] : [];
    return heldBytes;
  };
}

/** The session has flow control of its own, and HTTP/2's default of 64 KiB would only be a second, lower limit. */
export const HTTP2_WINDOW_BYTES = 8 * 1024 * 1024;

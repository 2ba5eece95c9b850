import type { ChannelStream } from "../stream.js";

const MAX_PIECE_BYTES = 64 * 1024;

/** Passes `bytes` to `send` in pieces that fit a message in either encoding, and resolves when there is room for more. */
export function inPieces(
  stream: ChannelStream,
  bytes: Uint8Array,
  send: (piece: Uint8Array) => void,
): Promise<void> {
  const size = Math.min(MAX_PIECE_BYTES, stream.channel.owner.terms.limits.maxMessageBytes >> 1);
  // All at once, so that writes which are not awaited cannot interleave.
  for (let start = 0; start < bytes.length; start += size) send(bytes.subarray(start, start + size));
  return stream.writable();
}

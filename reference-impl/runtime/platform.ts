// What Node does better than portable code can. Bundlers swap this file for platform.browser.ts, as package.json asks.
import { crc32 as zlibCrc32 } from "node:zlib";

/** Runs `callback` once the work of this turn of the event loop is done. */
export function afterTurn(callback: () => void): void {
  setImmediate(callback);
}

export function crc32(bytes: Uint8Array): number {
  return zlibCrc32(bytes);
}

export function fromBase64(text: string): Uint8Array {
  return Buffer.from(text, "base64");
}

/** Bytes that the caller fills at once. They may share their buffer with others, which is what makes them cheap. */
export function allocate(length: number): Uint8Array {
  return Buffer.allocUnsafe(length);
}

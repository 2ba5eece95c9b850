import { crc32 } from "../../runtime/platform.js";

/**
 * The CRC-32 of a text as UTF-8, in a form that can be joined to another's without reading either text again.
 *
 * A CRC is a remainder of polynomials over GF(2), so crc(A + B) = crc(A) · x^(bits in B) + crc(B).
 * Polynomials are held as the CRC holds them, with x^0 in the top bit.
 */
export interface Checksum {
  readonly crc: number;
  /** x^(bits in the text), modulo the CRC's polynomial. */
  readonly shift: number;
}

const POLYNOMIAL = 0xedb88320;
const ONE = 0x80000000 | 0;
const X_TO_THE_8 = 0x00800000;

export const EMPTY_CHECKSUM: Checksum = { crc: 0, shift: ONE };

function multiply(a: number, b: number): number {
  let product = 0;
  for (let rest = a | 0, term = b | 0; rest !== 0; rest <<= 1) {
    product ^= term & (rest >> 31);
    term = (term >>> 1) ^ (POLYNOMIAL & -(term & 1));
  }
  return product;
}

/** By length in bytes. Texts are a rope's leaves, so there are only a few thousand lengths. */
const shifts = [ONE];

function shiftFor(bytes: number): number {
  while (shifts.length <= bytes) shifts.push(multiply(X_TO_THE_8, shifts.at(-1) as number));
  return shifts[bytes] as number;
}

const encoder = new TextEncoder();
let scratch = new Uint8Array(0);

export function checksumOf(text: string): Checksum {
  if (scratch.length < 3 * text.length) scratch = new Uint8Array(3 * text.length);
  const { written } = encoder.encodeInto(text, scratch);
  return { crc: crc32(scratch.subarray(0, written)), shift: shiftFor(written) };
}

export function joinChecksums(a: Checksum, b: Checksum): Checksum {
  return { crc: (multiply(a.crc, b.shift) ^ b.crc) >>> 0, shift: multiply(a.shift, b.shift) };
}

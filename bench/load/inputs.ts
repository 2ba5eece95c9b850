import {
  create,
  type DescField,
  type DescMessage,
  ScalarType,
  toBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { reflect } from "@bufbuild/protobuf/reflect";

/** Once a pool is full, FRESH messages in POOL_SIZE are new. */
const POOL_SIZE = 512;
const FRESH = 32;
const NUMBERS = [0, 1, 1, 1, 2, 3, 3, 4, 5, 7, 16, 127, 128, 65_536, 2 ** 31 - 1];
const TEXTS = [
  "",
  "a",
  "document",
  "completion",
  "task",
  "tool",
  "diffs",
  "pipe",
  "{}",
  '{"a":[1]}',
  "../x",
  "😀\r\n",
  "\ufeff\0",
  "__proto__",
  "@@ -0,0 +1 @@\n+a\n",
];
const SPLICES = [
  "\xff\xff\xff\xff\x0f",
  "\x80",
  "\0",
  "\n",
  "\r",
  "\n\n",
  '"',
  "\\",
  "{",
  "[",
  "}",
  ",",
  ":",
  "null",
  "-1",
  "1e999",
  "\xed\xa0\x80",
  "\x0b",
  "data:",
].map((text) => Buffer.from(text, "latin1"));

/** Seeded inputs: messages that fit a schema and no other rule, and then damage to their bytes. */
export class Inputs {
  readonly #pools = new Map<string, Buffer[]>();
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1) | 1;
  }

  /** A whole number from 0 to below `limit`, by xorshift. */
  below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  /** Making a message costs more than parsing one, so most are drawn from those that were made before. */
  encoded(schema: DescMessage, json = false): Buffer {
    const name = schema.typeName + json;
    const pool = this.#pools.get(name) ?? [];
    this.#pools.set(name, pool);
    if (pool.length > 0 && this.below(pool.length) >= FRESH) return this.pick(pool);
    const bytes = this.#make(schema, json);
    pool[Math.min(pool.length, this.below(POOL_SIZE))] = bytes;
    return bytes;
  }

  #make(schema: DescMessage, json: boolean): Buffer {
    const { message } = this.#message(schema, 0);
    return Buffer.from(json ? toJsonString(schema, message) : toBinary(schema, message));
  }

  /** Makes one to three changes: a byte flipped, a piece cut out, repeated or put in, or the end cut off. */
  damage(intact: Uint8Array): Buffer {
    let bytes = Buffer.from(intact);
    for (let changes = 1 + this.below(3); changes > 0; changes--) {
      const at = this.below(bytes.length);
      const [head, rest] = [bytes.subarray(0, at), bytes.subarray(at)];
      const kind = bytes.length === 0 ? 4 : this.below(5);
      if (kind === 0) bytes[at] = (bytes[at] as number) ^ (1 << this.below(8));
      else if (kind === 1) bytes = head;
      else if (kind === 2) bytes = Buffer.concat([head, rest.subarray(1 + this.below(4))]);
      else
        bytes = Buffer.concat([
          head,
          kind === 3 ? rest.subarray(0, 1 + this.below(12)) : this.pick(SPLICES),
          rest,
        ]);
    }
    return bytes;
  }

  /** Cuts bytes into pieces, as reads do. */
  split(bytes: Uint8Array): Uint8Array[] {
    const [a, b] = [this.below(bytes.length), this.below(bytes.length)].sort((x, y) => x - y);
    return [bytes.subarray(0, a), bytes.subarray(a, b), bytes.subarray(b)];
  }

  #message(schema: DescMessage, depth: number): ReturnType<typeof reflect> {
    const message = reflect(schema, create(schema), false);
    for (const member of depth > 4 ? [] : schema.members) {
      const field = member.kind === "oneof" ? this.pick(member.fields) : member;
      // A `close` would end most sessions before anything else in the batch was looked at.
      if (field.fieldKind === "map" || this.below(100) >= (field.name === "close" ? 2 : 75)) continue;
      if (field.fieldKind !== "list") message.set(field, this.#value(field, depth));
      else
        for (let count = this.below(3); count > 0; count--) message.get(field).add(this.#value(field, depth));
    }
    return message;
  }

  #value({ message, scalar }: DescField, depth: number): unknown {
    if (message) return this.#message(message, depth + 1);
    if (scalar === ScalarType.STRING) return this.pick(TEXTS);
    if (scalar === ScalarType.BYTES) return Buffer.from(this.pick(TEXTS));
    if (scalar === ScalarType.BOOL) return this.below(8) === 0;
    return scalar === ScalarType.UINT64 ? BigInt(this.pick(NUMBERS)) ** 2n : this.pick(NUMBERS);
  }
}

import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";

/**
 * The most list entries and nested messages in one message or batch (LIM-8). Two bytes can decode to an object of a
 * hundred, so a limit on length alone does not bound memory.
 */
export const MAX_ENTRIES = 2 ** 17;
/** JSON is counted without its schema, by its brackets and commas, of which an entry has several. */
const MAX_JSON_MARKS = 4 * MAX_ENTRIES;

const WIRE_TYPES = new Map([
  [ScalarType.STRING, WireType.LengthDelimited],
  [ScalarType.BYTES, WireType.LengthDelimited],
  [ScalarType.FIXED32, WireType.Bit32],
  [ScalarType.SFIXED32, WireType.Bit32],
  [ScalarType.FLOAT, WireType.Bit32],
  [ScalarType.FIXED64, WireType.Bit64],
  [ScalarType.SFIXED64, WireType.Bit64],
  [ScalarType.DOUBLE, WireType.Bit64],
]);

/** How one value of the field is written. */
function wireTypeOf({ message, scalar }: DescField): WireType {
  return message ? WireType.LengthDelimited : ((scalar && WIRE_TYPES.get(scalar)) ?? WireType.Varint);
}

/** Throws where a decoder could read the bytes in another way than this does. Our packed lists are all of varints. */
function countEntries(schema: DescMessage, bytes: Uint8Array): number {
  const reader = new BinaryReader(bytes);
  let count = 0;
  while (reader.pos < reader.len && count <= MAX_ENTRIES) {
    const [number, wireType] = reader.tag();
    const field = schema.fields.find((known) => known.number === number);
    const list = field?.fieldKind === "list";
    const expected = field && wireTypeOf(field);
    if (field && wireType === WireType.LengthDelimited && (list || wireType === expected)) {
      const value = reader.bytes();
      if (field.message) count += 1 + countEntries(field.message, value);
      else if (wireType === expected) count += Number(list);
      else for (const byte of value) count += Number(byte < 0x80);
    } else if (field && wireType !== expected) {
      throw new Error(`the field ${field.name} has the wrong wire type`);
    } else {
      reader.skip(wireType, number);
      count += Number(list);
    }
  }
  return count;
}

/** Whether binary protobuf would decode to too many objects. Input too short for that is not looked at. */
export function hasTooManyEntries(schema: DescMessage, bytes: Uint8Array): boolean {
  return bytes.length > MAX_ENTRIES && countEntries(schema, bytes) > MAX_ENTRIES;
}

/** The same for JSON. */
export function hasTooManyValues(json: string): boolean {
  if (json.length <= MAX_JSON_MARKS) return false;
  let marks = 0;
  let quoted = false;
  for (let i = 0; i < json.length; i++) {
    const char = json[i];
    if (char === '"') quoted = !quoted;
    else if (quoted) i += Number(char === "\\");
    else if ((char === "," || char === "[" || char === "{") && ++marks > MAX_JSON_MARKS) return true;
  }
  return false;
}

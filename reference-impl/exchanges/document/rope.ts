import { type Checksum, checksumOf, EMPTY_CHECKSUM, joinChecksums } from "./checksum.js";
import { splitsPair } from "./surrogates.js";

const LEAF_UNITS = 2048;
const BRANCHING = 16;

/** A leaf's text, or the subtrees of a branch. No leaf boundary splits a surrogate pair. */
interface Node {
  readonly content: string | readonly Node[];
  readonly length: number;
  checksum: Checksum | undefined;
}

function leaves(text: string): Node[] {
  const nodes: Node[] = [];
  const size = Math.ceil(text.length / Math.ceil(text.length / LEAF_UNITS));
  for (let start = 0; start < text.length; ) {
    const end = start + size + Number(splitsPair(text, start + size));
    const content = text.slice(start, end);
    nodes.push({ content, length: content.length, checksum: undefined });
    start = end;
  }
  return nodes;
}

/** Shares `nodes` evenly among as few parents as will hold them. */
function branches(nodes: readonly Node[]): Node[] {
  const parents: Node[] = [];
  const size = Math.ceil(nodes.length / Math.ceil(nodes.length / BRANCHING));
  for (let start = 0; start < nodes.length; start += size) {
    const content = size === nodes.length ? nodes : nodes.slice(start, start + size);
    let length = 0;
    for (const child of content) length += child.length;
    parents.push({ content, length, checksum: undefined });
  }
  return parents;
}

/** The nodes, as high as `node`, that hold its text with a stretch replaced. */
function replace({ content }: Node, start: number, end: number, text: string): Node[] {
  if (typeof content === "string") return leaves(content.slice(0, start) + text + content.slice(end));
  let first = 0;
  let firstAt = 0;
  for (; start > firstAt + (content[first] as Node).length; first++)
    firstAt += (content[first] as Node).length;
  let last = first;
  let lastAt = firstAt;
  for (; last < content.length - 1 && end > lastAt + (content[last] as Node).length; last++) {
    lastAt += (content[last] as Node).length;
  }
  const head = replace(content[first] as Node, start - firstAt, end - firstAt, text);
  if (last === first && head.length === 1) return branches(content.with(first, head[0] as Node));
  const tail = last > first ? replace(content[last] as Node, 0, end - lastAt, "") : [];
  return branches(content.slice(0, first).concat(head, tail, content.slice(last + 1)));
}

function slice({ content }: Node, start: number, end: number): string {
  if (typeof content === "string") return content.slice(Math.max(start, 0), end);
  let text = "";
  let offset = 0;
  for (const child of content) {
    if (offset >= end) break;
    if (offset + child.length > start) text += slice(child, start - offset, end - offset);
    offset += child.length;
  }
  return text;
}

function matches({ content, length }: Node, text: string, start: number): boolean {
  if (typeof content === "string") return text.slice(start, start + length) === content;
  let offset = start;
  for (const child of content) {
    if (!matches(child, text, offset)) return false;
    offset += child.length;
  }
  return true;
}

function checksum(node: Node): Checksum {
  node.checksum ??=
    typeof node.content === "string"
      ? checksumOf(node.content)
      : node.content.map(checksum).reduce(joinChecksums, EMPTY_CHECKSUM);
  return node.checksum;
}

/**
 * An immutable text in which an edit, and the CRC after it, cost time in proportion to the logarithm of its length.
 * It knows nothing of lines, so a minified file is as fast as any other.
 */
export class Rope {
  readonly #root: Node;

  private constructor(nodes: Node[]) {
    let level = nodes;
    while (level.length > 1) level = branches(level);
    this.#root = level[0] ?? { content: "", length: 0, checksum: EMPTY_CHECKSUM };
  }

  static of(text: string): Rope {
    return new Rope(leaves(text));
  }

  get length(): number {
    return this.#root.length;
  }

  get crc32(): number {
    return checksum(this.#root).crc;
  }

  slice(start = 0, end = this.length): string {
    return start < end ? slice(this.#root, start, end) : "";
  }

  /** The caller sees to it that the range is within the text, and that no pair is split or formed at its ends. */
  replace(start: number, end: number, text: string): Rope {
    return new Rope(replace(this.#root, start, end, text));
  }

  equals(text: string): boolean {
    return text.length === this.length && matches(this.#root, text, 0);
  }

  splitsPair(offset: number): boolean {
    let { content } = this.#root;
    let rest = offset;
    while (typeof content !== "string") {
      let index = 0;
      for (; index < content.length - 1 && rest >= (content[index] as Node).length; index++) {
        rest -= (content[index] as Node).length;
      }
      content = (content[index] as Node).content;
    }
    if (rest > 0) return splitsPair(content, rest);
    // A pair lies across two leaves only just after an edit has formed it.
    return offset > 0 && splitsPair(this.slice(offset - 1, offset + 1), 1);
  }
}

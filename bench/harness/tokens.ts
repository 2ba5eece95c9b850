// The text that every workload sends. It needs nothing of Node, since a page checks tokens too.

const WORDS = [
  "const",
  " value",
  " =",
  " await",
  " read",
  "(",
  "path",
  ");\n",
  "  if",
  " (!",
  "item",
  ") {\n",
]
  .concat(["    ", "return", ' "', "name", '";\n', "  }\n", ".length", " +", " 1", ", ", "export", " for"])
  .concat([" of", " list", ".map", " =>", " next", "Index", "this", "\n\n"]);

/** The token at `index` of the stream that answers `request`. No stretch repeats, so a gap cannot pass for whole. */
export function tokenAt(request: number, index: number): string {
  const mixed = Math.imul(index + request * 1_000_003 + 1, 0x9e3779b1);
  return WORDS[Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 27] as string;
}

/** The whole reply to a small request. */
export function replyTo(request: number): string {
  return `${tokenAt(request, 0)}${request}`;
}

/** ASCII that looks like code, in short lines, as one flat string. */
export function sampleText(length: number): string {
  const parts: string[] = [];
  for (let size = 0; size < length; ) {
    const token = tokenAt(0, parts.length).slice(0, length - size);
    parts.push(token);
    size += token.length;
  }
  return parts.join("");
}

export function expectSame(what: string, found: unknown, expected: unknown): void {
  if (found === expected) return;
  const show = (value: unknown): string => String(JSON.stringify(value)).slice(0, 80);
  throw new Error(`${what} is ${show(found)}, and should be ${show(expected)}`);
}

/** Checks each token of one stream, in order. */
export class TokenCheck {
  count = 0;

  constructor(readonly request: number) {}

  readonly take = (token: string): void => {
    const expected = tokenAt(this.request, this.count);
    if (token !== expected) expectSame(`token ${this.count}`, token, expected);
    this.count++;
  };

  end(count: number): void {
    expectSame("the number of tokens", this.count, count);
  }
}

const BOM = "\ufeff";

/** Gives each line of `text` the ending that it has in `original`, and a new line the ending of the line above it. */
function withEndingsOf(original: string, text: string, firstEnding: string): string {
  if (firstEnding === "\n" && !original.includes("\r\n")) return text.replaceAll("\r\n", "\n");
  const endings = new Map<string, string[]>();
  const parts = original.split(/(\r?\n)/);
  for (let i = parts.length - 3; i >= 0; i -= 2) {
    const [line = "", ending = ""] = parts.slice(i, i + 2);
    const known = endings.get(line) ?? [];
    known.push(ending);
    endings.set(line, known);
  }
  const lines = text.split(/\r?\n/);
  const last = lines.pop();
  let ending = firstEnding;
  const ended = lines.map((line) => {
    ending = endings.get(line)?.pop() ?? ending;
    return line + ending;
  });
  return ended.join("") + last;
}

/** The ending of the line at `offset`, or of the one before if it has none. */
function endingAt(text: string, offset: number): string {
  const next = text.indexOf("\n", offset);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/** Turns an offset that counts each CRLF as one into an offset in `text`. */
function rawOffset(text: string, offset: number): number {
  let raw = offset;
  for (let at = text.indexOf("\r\n"); at >= 0 && at < raw; at = text.indexOf("\r\n", at + 2)) raw++;
  return raw;
}

function keepingBom(original: string, text: string): string {
  return original.startsWith(BOM) && !text.startsWith(BOM) ? BOM + text : text;
}

/** Replaces the one occurrence of `oldText` in a file's text. LF and CRLF match each other, and the file's are kept. */
export function replaceOnce(path: string, text: string, oldText: string, newText: string): string {
  const plain = text.replaceAll("\r\n", "\n");
  const sought = oldText.replaceAll("\r\n", "\n");
  const at = plain.indexOf(sought);
  if (at < 0) throw new Error(`old_text was not found in ${path}: copy it exactly, with its white space`);
  if (plain.includes(sought, at + 1))
    throw new Error(`old_text occurs more than once in ${path}: include more of the lines around it`);
  const start = rawOffset(text, at);
  const end = rawOffset(text, at + sought.length);
  const replacement = withEndingsOf(text.slice(start, end), newText, endingAt(text, start));
  return keepingBom(text, text.slice(0, start) + replacement + text.slice(end));
}

/** Replaces all of a file's text. Models write LF and no byte order mark whatever they read, so the file's are kept. */
export function replaceWhole(text: string, content: string): string {
  return keepingBom(
    text,
    content.includes("\r\n") ? content : withEndingsOf(text, content, endingAt(text, 0)),
  );
}

const LINE_ENDS = ["\r\n", "\r", "\n"];

/**
 * One event among things that a client has to ignore, as writes that end at awkward places (SSE-3). `decoy` is the
 * data of a batch that must not be taken.
 */
export function oddEvent(data: string, decoy: string, count: number): string[] {
  const end = LINE_ENDS[count % LINE_ENDS.length];
  // After the first character, a line break does no harm to JSON either.
  const lines = [`data:${data.slice(0, 1)}`, `data: ${data.slice(1)}`, `id: ${count}`, "retry: 60000", ""];
  const ignored = [": comment", "event: other", `data: ${decoy}`, "", ": comment", ""];
  const text = (count === 0 ? "\ufeff" : "") + [...lines, ...ignored].join(end);
  // The first write ends inside a CRLF, and the second inside the data.
  const first = text.search(/[\r\n]/) + 1;
  const second = first + 8 + Math.floor(data.length / 2);
  return [text.slice(0, first), text.slice(first, second), text.slice(second)];
}

/** An event that the stream's end cuts short. */
export function unfinishedEvent(decoy: string): string {
  return `data: ${decoy}\n`;
}

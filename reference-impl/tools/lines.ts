/** The lines of a text, each with its ending. Only LF ends a line, as in Git. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

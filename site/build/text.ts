/** Makes text safe between HTML tags and in attributes. */
export function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** Makes a comment or a summary safe as one line of Markdown, in a table too. Its `code spans` stay code. */
export function markdownLine(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, " ")
    .replace(/`[^`]*`|[<[*\\]/g, (match) => (match.length > 1 ? match : `\\${match}`))
    .replaceAll("|", "\\|");
}

export function markdownTable(head: readonly string[], rows: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Control characters other than tab and the line endings, and the marks that reorder text on the screen. */
const UNSAFE = /[^\P{Cc}\t\n\r]|\r(?!\n)|[\u202a-\u202e\u2066-\u2069]/gu;

/** Makes someone else's text safe for a terminal, by writing out whatever the terminal would obey. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

import type { Schedule } from "../schedules/schedule.js";

/** Controls, line separators, the invisible marks that reorder or hide text, and what XML cannot hold. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\ufffe\uffff]/gu;

/** A character as the `\u` escapes that JSON would use for it. */
export function escaped(character: string): string {
  const unit = (one: string) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return character.split("").map(unit).join("");
}

/** Keeps a line on one line, and writes out whatever a terminal would obey or not show. */
export function asText(line: string): string {
  return line.replace(UNSEEN, (character) => (character === "\n" ? "\\n" : escaped(character)));
}

/** JSON that is also safe to print. `JSON.stringify` leaves C1 controls and bidi marks as they are. */
export function formatJson(value: unknown): string {
  const json = JSON.stringify(value, undefined, 2);
  return `${json.replace(UNSEEN, (character) => (character === "\n" ? character : escaped(character)))}\n`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rows as lines, with their columns aligned. */
export function columns(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)) + 2);
  const pad = (text: string, column: number) => text.padEnd(widths?.[column] ?? 0);
  return rows.map((row) => row.map(pad).join("").trimEnd());
}

/** A schedule in words: one line for its terms, and one for each step. */
export function describeSchedule({ steps, ...terms }: Schedule): { terms: string; steps: string[] } {
  const fields = (record: object) =>
    Object.entries(record)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key}=${Array.isArray(value) ? JSON.stringify(value) : value}`);
  return {
    terms: [plural(steps.length, "step"), ...fields(terms)].join(", "),
    steps: steps.map(({ do: verb, document, ...rest }) => [verb, ...fields({ document, ...rest })].join(" ")),
  };
}

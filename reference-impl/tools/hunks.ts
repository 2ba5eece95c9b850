import { diffArrays } from "diff";
import { splitLines } from "./lines.js";

const CONTEXT = 3;
/** The shortest diff can take quadratic time to find. Past either bound, the changed region is replaced whole. */
const EFFORT = { maxEditLength: 2000, timeout: 500 };
/** For a region of more old and new lines than this, the search would spend its time before it began. */
const MAX_LINES = 500_000;

/** The old lines `[from, to)` became the new lines `[newFrom, newTo)`. */
interface Change {
  readonly from: number;
  readonly to: number;
  readonly newFrom: number;
  readonly newTo: number;
}

function changesBetween(before: readonly string[], after: readonly string[]): Change[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const whole = { from: head, to: before.length - tail, newFrom: head, newTo: after.length - tail };
  if (whole.to + whole.newTo - 2 * head > MAX_LINES) return [whole];
  const parts = diffArrays(before.slice(head, whole.to), after.slice(head, whole.newTo), EFFORT);
  if (!parts) return [whole];
  const changes: Change[] = [];
  let from = head;
  let newFrom = head;
  for (const { added, removed, count } of parts) {
    const to = from + (added ? 0 : count);
    const newTo = newFrom + (removed ? 0 : count);
    if (added || removed) changes.push({ from, to, newFrom, newTo });
    from = to;
    newFrom = newTo;
  }
  return changes;
}

function marked(mark: string, lines: readonly string[]): string {
  if (lines.length === 0) return "";
  const text = mark + lines.join(mark);
  return text.endsWith("\n") ? text : `${text}\n\\ No newline at end of file\n`;
}

function range(from: number, to: number): string {
  return `${to === from ? from : from + 1},${to - from}`;
}

/** The hunks of a unified diff from one text to another. Empty if they are equal. */
export function hunksBetween(oldText: string, newText: string): string {
  const before = splitLines(oldText);
  const after = splitLines(newText);
  const changes = changesBetween(before, after);
  let hunks = "";
  let body = "";
  let first: Change | undefined;
  for (const [i, change] of changes.entries()) {
    const { from, to, newFrom, newTo } = change;
    const next = changes[i + 1];
    first ??= change;
    body += marked("-", before.slice(from, to)) + marked("+", after.slice(newFrom, newTo));
    const joined = next !== undefined && next.from - to <= 2 * CONTEXT;
    const trail = before.slice(to, joined ? next.from : to + CONTEXT);
    body += marked(" ", trail);
    if (joined) continue;
    const lead = before.slice(Math.max(0, first.from - CONTEXT), first.from);
    const oldRange = range(first.from - lead.length, to + trail.length);
    const newRange = range(first.newFrom - lead.length, newTo + trail.length);
    hunks += `@@ -${oldRange} +${newRange} @@\n${marked(" ", lead)}${body}`;
    body = "";
    first = undefined;
  }
  return hunks;
}

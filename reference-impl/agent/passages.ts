import type { Range } from "../exchanges/document/edits.js";
import type { AgentDocument } from "../exchanges/document/version.js";

const PASSAGE_UNITS = 800;
/** How much is indexed at a document's start, and around each place where the user has worked. */
const HEAD_UNITS = 32_768;
const WINDOW_UNITS = 16_384;
const WORD = /[\p{L}_$][\p{L}\p{N}_$]{2,}/gu;

/** A few whole lines of a document. */
export interface Passage extends Range {
  readonly uri: string;
  readonly text: string;
  readonly words: ReadonlySet<string>;
}

function wordsOf(text: string): Set<string> {
  return new Set(text.toLowerCase().match(WORD));
}

/** The parts of a document that are worth indexing, in order and with no overlap. */
function regionsOf(length: number, places: readonly number[]): Range[] {
  const regions = [{ start: 0, end: Math.min(length, HEAD_UNITS) }];
  for (const place of places.toSorted((a, b) => a - b)) {
    const start = Math.max(place - WINDOW_UNITS / 2, regions.at(-1)?.end ?? 0);
    const end = Math.min(place + WINDOW_UNITS / 2, length);
    if (start < end) regions.push({ start, end });
  }
  return regions;
}

/** Cuts a document into passages, at a cost that does not grow with its length. */
export function passagesOf(document: AgentDocument, places: readonly number[]): Passage[] {
  const passages: Passage[] = [];
  for (const region of regionsOf(document.length, places)) {
    const whole = document.slice(region.start, region.end);
    for (let at = 0; at < whole.length; ) {
      let text = whole.slice(at, at + PASSAGE_UNITS);
      const lineEnd = text.lastIndexOf("\n") + 1;
      if (at + text.length < whole.length && lineEnd > PASSAGE_UNITS / 4) text = text.slice(0, lineEnd);
      const start = region.start + at;
      passages.push({ uri: document.uri, start, end: start + text.length, text, words: wordsOf(text) });
      at += text.length;
    }
  }
  return passages;
}

/** The passages that share most with `query`, best first. A rare word counts for more than a common one. */
export function rank(passages: readonly Passage[], query: string, count: number): Passage[] {
  const scores = new Map<Passage, number>();
  const credit = (matches: (words: ReadonlySet<string>) => boolean): void => {
    const found = passages.filter(({ words }) => matches(words));
    const weight = Math.log(1 + passages.length / found.length);
    for (const passage of found) scores.set(passage, (scores.get(passage) ?? 0) + weight);
  };
  for (const word of wordsOf(query)) credit((words) => words.has(word));
  // The word at the cursor is unfinished, and tells most about what is wanted.
  const stem = query.slice(-64).toLowerCase().match(WORD)?.at(-1);
  if (stem) credit((words) => [...words].some((word) => word.startsWith(stem)));
  return [...scores]
    .sort(([, a], [, b]) => b - a)
    .slice(0, count)
    .map(([passage]) => passage);
}

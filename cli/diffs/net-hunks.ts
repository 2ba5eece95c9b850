/** A line of a hunk. Its text ends with the line break, and with any "No newline" note that follows. */
interface Line {
  readonly mark: string;
  readonly text: string;
}

/** A line, or a count of unchanged lines that no hunk has shown. */
type Piece = Line | number;

/** Hunks as one run over the whole file. */
function piecesOf(hunks: string): Piece[] {
  const pieces: Piece[] = [];
  let passed = 0;
  for (const [line] of hunks.matchAll(/[^\n]*\n(?:\\[^\n]*\n)?/g)) {
    const [, start, count] = /^@@ -(\d+)(?:,(\d+))?/.exec(line) ?? [];
    if (start === undefined) {
      pieces.push({ mark: line.charAt(0), text: line.slice(1) });
      if (line[0] !== "+") passed++;
      continue;
    }
    const skipped = Number(start) - (count === "0" ? 0 : 1) - passed;
    if (skipped <= 0) continue;
    pieces.push(skipped);
    passed += skipped;
  }
  return pieces;
}

/** Adds up the successive changes to one file, without the file: a hunk shows all the lines that the sum needs. */
export class NetHunks {
  /** From the first text to the latest. Past the end, the file goes on unseen. */
  #pieces: Piece[] = [];

  /** Returns false if the hunks do not fit the text that the earlier ones left. */
  add(hunks: string): boolean {
    if (hunks === "") return true;
    const ahead = this.#pieces.reverse();
    const done: Piece[] = [];
    /** Passes at most `limit` lines of the latest text, and gives them. Lines that are gone already are kept. */
    const take = (limit: number): Piece => {
      let piece = ahead.pop() ?? limit;
      for (; typeof piece !== "number" && piece.mark === "-"; piece = ahead.pop() ?? limit) done.push(piece);
      if (typeof piece !== "number" || piece <= limit) return piece;
      ahead.push(piece - limit);
      return limit;
    };
    let fits = true;
    for (const next of piecesOf(hunks)) {
      if (typeof next === "number") {
        for (let left = next; left > 0; ) {
          const piece = take(left);
          done.push(piece);
          left -= typeof piece === "number" ? piece : 1;
        }
      } else if (next.mark === "+") {
        done.push(next);
      } else {
        const piece = take(1);
        const earlier = typeof piece === "number" ? { mark: " ", text: next.text } : piece;
        fits &&= earlier.text === next.text;
        if (next.mark === " ") done.push(earlier);
        else if (earlier.mark === " ") done.push(next);
      }
    }
    this.#pieces = done.concat(ahead.reverse());
    return fits;
  }

  toString(): string {
    const range = (before: number, count: number): string => `${count === 0 ? before : before + 1},${count}`;
    let hunks = "";
    let run: Line[] = [];
    let [oldBefore, newBefore] = [0, 0];
    for (const piece of [...this.#pieces, 0]) {
      if (typeof piece !== "number") {
        run.push(piece);
        continue;
      }
      const oldCount = run.filter(({ mark }) => mark !== "+").length;
      const newCount = run.filter(({ mark }) => mark !== "-").length;
      if (run.some(({ mark }) => mark !== " ")) {
        hunks += `@@ -${range(oldBefore, oldCount)} +${range(newBefore, newCount)} @@\n`;
        hunks += run.map(({ mark, text }) => mark + text).join("");
      }
      oldBefore += oldCount + piece;
      newBefore += newCount + piece;
      run = [];
    }
    return hunks;
  }
}

import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { applyEdits } from "./edits.js";
import { Rope } from "./rope.js";
import { splitsPair } from "./surrogates.js";

const piece = fc.constantFrom("a", "é", "\r\n", "\uFEFF", "\u2028", "\0", "😀", "日本");
const text = fc
  .tuple(fc.string({ unit: piece, maxLength: 7 }), fc.constantFrom(0, 1, 1, 1, 300, 9000))
  .map(([unit, times]) => unit.repeat(times));
const fraction = fc.double({ min: 0, max: 1, noNaN: true });

test("a rope agrees with a string and with zlib after any edits", () => {
  const edit = fc.tuple(fraction, fc.constantFrom(0, 1, 5, 3000, 70_000), text);
  const agrees = fc.property(text, fc.array(edit, { maxLength: 15 }), (initial, edits) => {
    let model = initial;
    let rope = Rope.of(initial);
    const snap = (offset) => offset - Number(splitsPair(model, offset));
    for (const [where, length, inserted] of edits) {
      const start = snap(Math.round(where * model.length));
      const end = snap(Math.min(start + length, model.length));
      const [before, earlier] = [model, rope];
      rope = applyEdits(rope, [{ start, end, text: inserted }]);
      model = model.slice(0, start) + inserted + model.slice(end);
      expect(rope.slice() === model && rope.equals(model) && earlier.equals(before)).toBe(true);
      expect(rope.slice(start, start + 2500)).toBe(model.slice(start, start + 2500));
      expect(rope.crc32).toBe(crc32(model));
    }
  });
  fc.assert(agrees, { seed: 1, numRuns: 300 });
});

test("edits that overlap, pass the end, or split or form a surrogate pair are refused", () => {
  const rope = Rope.of("a😀b\uD83Dx\uDE00");
  const edit = (start, end, inserted = "") => ({ start, end, text: inserted });
  for (const edits of [
    [edit(2, 2)],
    [edit(0, 2)],
    [edit(0, 8)],
    [edit(1, 0)],
    [edit(0, 1), edit(0, 1)],
    [edit(5, 6)],
  ]) {
    expect(applyEdits(rope, edits)).toBeUndefined();
  }
  expect(applyEdits(rope, [edit(0, 0, "1"), edit(0, 0, "2"), edit(1, 3)]).slice(0, 4)).toBe("12ab");
});

test("a text of the same length that differs in one place is not equal", () => {
  const long = "x".repeat(100_000);
  expect(Rope.of(long).equals(`${long.slice(0, 77_777)}y${long.slice(77_778)}`)).toBe(false);
});

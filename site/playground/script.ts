// All that the scripted agent knows.

const FUNCTIONS = [
  `function total(lines: Line[]): number {
  let sum = 0;
  for (const { price, count } of lines) {
    sum += price * count;
  }
  return sum;
}`,
  `function cheapest(lines: Line[]): Line | undefined {
  const sorted = [...lines];
  sorted.sort((a, b) => a.price - b.price);
  return sorted[0];
}`,
  `function receipt(lines: Line[]): string {
  const rows = lines.map(({ name, count }) => {
    return count + " x " + name;
  });
  rows.push("Total: " + total(lines));
  return rows.join("\\n");
}`,
] as const;

const LAST_WORDS = "// The script ends here. Delete a function, and I will write it again.";

export const FIRST_TEXT = `interface Line {
  name: string;
  price: number;
  count: number;
}

function total(`;

/** The rest of the function that `before` has begun or, failing that, the first one that `text` lacks. */
export function continuation(text: string, offset: number): string {
  const before = `\n${text.slice(0, offset)}`;
  const missing = FUNCTIONS.filter((whole) => !text.includes(whole));
  for (const whole of [...missing, LAST_WORDS]) {
    for (let typed = whole.length - 1; typed > 0; typed--) {
      if (before.endsWith(`\n${whole.slice(0, typed)}`)) return whole.slice(typed);
    }
  }
  const next = missing.find((whole) => !text.includes(whole.slice(0, whole.indexOf("(")))) ?? missing[0];
  return (before.endsWith("\n") ? "" : "\n\n") + (next ?? LAST_WORDS);
}

import { readFileSync } from "node:fs";

/** The TypeScript samples of a Markdown page. */
export function samplesOf(page) {
  return [...readFileSync(page, "utf8").matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
}

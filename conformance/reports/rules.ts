import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** A rule runs from its id to the next blank line or list item. */
const RULE = /^(?:- )?\*\*([A-Z]+-\d+)\*\* (.*(?:\n(?!- |\n).*)*)/gm;

/** The text of every rule in the specification that ships with the package, by id. */
export function loadRules(): Map<string, string> {
  const folder = join(dirname(createRequire(import.meta.url).resolve("towline/package.json")), "spec");
  const rules = new Map<string, string>();
  for (const name of readdirSync(folder).filter((file) => file.endsWith(".md"))) {
    const chapter = readFileSync(join(folder, name), "utf8").replaceAll("\r\n", "\n");
    for (const [, id = "", text = ""] of chapter.matchAll(RULE)) {
      rules.set(id, text.replace(/\s+/g, " ").trim());
    }
  }
  return rules;
}

/** Whether breaking the rule is only a warning. */
export function isAdvice(text: string): boolean {
  return text.includes("SHOULD") && !text.includes("MUST");
}

/** Orders ids by chapter, then by number. */
export function byRuleId(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}

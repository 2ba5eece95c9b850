import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { isAdvice, loadRules } from "./rules.js";

const rules = loadRules();

test("a rule is read whole, and no further", () => {
  expect(rules.get("SES-4")).toMatch(/^A sender MUST number .* the same number\.$/);
  expect(isAdvice(rules.get("SES-4") ?? "")).toBe(false);
  expect(isAdvice(rules.get("CAR-13") ?? "")).toBe(true);
});

test("every rule that the suite names is in the specification", () => {
  const named = ["checks", "oracle", "peer"].flatMap((name) => {
    const folder = fileURLToPath(new URL(`../${name}`, import.meta.url));
    const sources = readdirSync(folder, { recursive: true })
      .filter((file) => file.endsWith(".ts"))
      .map((file) => readFileSync(join(folder, file), "utf8"));
    return sources.join("").match(/(?<=")[A-Z]{3}-\d+(?=")/g) ?? [];
  });
  expect(named.length).toBeGreaterThan(100);
  expect(named.filter((id) => !rules.has(id))).toEqual([]);
});

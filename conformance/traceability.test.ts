import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFECTS_PAGE, defectsPage } from "./testing/commands/defects-page.js";
import { inRepository } from "./testing/run-suite.js";
import { findGaps, gatherFacts } from "./testing/traceability.js";

const facts = gatherFacts();

test("every MUST has a check and a defect in each role that it binds, and every check names its rules", () => {
  expect(findGaps(facts)).toEqual([]);
});

test("no MUST in the specification stands outside a numbered rule", () => {
  const count = (text) => text.match(/MUST/g)?.length ?? 0;
  // The README uses the word to define it.
  const chapters = readdirSync(inRepository("spec")).filter((name) => /(?<!README)\.md$/.test(name));
  const whole = chapters.map((name) => readFileSync(inRepository(`spec/${name}`), "utf8")).join("");
  expect(count([...facts.rules.values()].join(""))).toBe(count(whole));
});

test(`${DEFECTS_PAGE} is what npm run defects writes`, () => {
  expect(readFileSync(inRepository(DEFECTS_PAGE), "utf8")).toBe(defectsPage(facts));
});

const check = { id: "c", rules: ["A-1"] };
const defect = { name: "d", rule: "A-1", check: "c", description: "" };
const other = { kind: "other-role", reason: "It binds the other role" };
const sound = { checks: [check], defects: [defect], exemptions: {} };

test.for([
  [{}, undefined],
  [{ checks: [], defects: [] }, "client: A-1 has neither a check nor an exemption with a reason"],
  [{ defects: [] }, "client: A-1 has a check but no defect"],
  [{ checks: [], defects: [], exemptions: { "A-1": other } }, "each role leaves A-1 to the other"],
  [
    { exemptions: { "A-1": { ...other, kind: "unchecked" } } },
    "client: A-1 has both a check and an exemption",
  ],
  [{ exemptions: { "A-2": other } }, "client: the exemption A-2 is for no MUST"],
  [{ checks: [check, { id: "e", rules: [] }] }, "client: the check e names no rule"],
  [{ checks: [check, { id: "e", rules: ["A-3"] }] }, "client: the check e names A-3, which is no rule"],
  [{ defects: [{ ...defect, check: "e" }] }, "client: the defect d needs a check e that names A-1"],
  [{ defects: [defect, defect] }, "client: the name d is used twice"],
])("facts changed by %j have the gap %s", ([change, gap]) => {
  const rules = new Map(Object.entries({ "A-1": "It MUST.", "A-2": "It SHOULD." }));
  const server = { checks: [], defects: [], exemptions: { "A-1": other } };
  expect(findGaps({ rules, client: { ...sound, ...change }, server })).toEqual(gap ? [gap] : []);
});

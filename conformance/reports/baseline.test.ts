import { expect, test } from "vitest";
import { parseBaseline, staleEntries } from "./baseline.js";

const parse = (text) =>
  parseBaseline(text, {
    checks: ["ordering", "credit"],
    networks: ["direct", "cut"],
    rules: ["SES-5", "SES-6"],
  });

test.for([
  "ordering on cut SES-5\n",
  "ordering cut SES-5\r\n\r\n",
  "\u00a0 Ordering\tses-5\tCUT  # until the queue is rewritten",
  '"ordering","cut","SES-5",,',
  "- `ordering` on cut: SES-5",
  "\x1b[32mordering\x1b[0m cut SES-5\r",
  "KNOWN FAIL ordering on cut SES-5",
])("%j is one entry", (text) => {
  expect(parse(text)).toEqual([{ check: "ordering", network: "cut", rule: "SES-5", line: 1 }]);
});

test.for([
  ["# none\n\norderin", /line 3: "orderin" is not a check/],
  ["ordering credit", /line 1: "credit" is neither a network nor a rule/],
  ["ordering direct cut", /more than one network/],
  ['{ "verdict": "fail" }', /A line is CHECK/],
])("%j is refused", ([text, message]) => {
  expect(() => parse(text)).toThrow(message);
});

test("an entry is stale only if the run saw its check pass, and never saw its failure", () => {
  const results = [
    { id: "ordering", network: "direct", status: "pass" },
    { id: "ordering", network: "cut", status: "fail", failure: { rule: "SES-5" } },
    { id: "credit", network: "direct", status: "not exercised" },
  ];
  const baseline = parse("ordering\nordering cut\nordering direct\nordering SES-6\ncredit\ncredit cut");
  expect(staleEntries(baseline, results).map(({ line }) => line)).toEqual([3, 4]);
});

// `npm run defects`: writes docs/defects.md.
import { writeFileSync } from "node:fs";
import { inRepository } from "../run-suite.js";
import { findGaps, gatherFacts } from "../traceability.js";
import { DEFECTS_PAGE, defectsPage } from "./defects-page.js";

const facts = gatherFacts();
const gaps = findGaps(facts);
if (gaps.length > 0) {
  console.error([`${DEFECTS_PAGE} would be untrue, so it was not written:`, ...gaps].join("\n  "));
  process.exitCode = 1;
} else {
  writeFileSync(inRepository(DEFECTS_PAGE), defectsPage(facts));
  console.log(`Wrote ${DEFECTS_PAGE}.`);
}

import { describe, expect, test } from "vitest";
import { built, inFolder, runCommand, runProgram, runSuite } from "./testing/run-suite.js";

/** The role, the subject, the property that has to catch it, and the rules that it may be caught under. */
const DEFECTS = [
  ["client", "ignores-order", "ordering", /^(CHN-10|ANC-4|SES-16)$/],
  ["client", "trusts-versions", "stale-discard", /^ANC-2$/],
  ["client", "ignores-openings", "stale-discard", /^ANC-3$/],
  ["client", "drops-fresh-results", "stale-discard", /^ANC-4$/],
  ["client", "delivers-after-cancel", "cancellation", /^CAN-1$/],
  ["client", "spoilt-by-switch", "fallback-equivalence", /^CHN-10$/],
  ["client", "hides-errors-on-poll", "fallback-equivalence", /^SES-5$/],
  ["server", "ignores-order", "ordering", /^(DOC-3|SES-16)$/],
  ["server", "reads-latest-text", "stale-discard", /^CMP-7$/],
  ["server", "keeps-producing", "cancellation", /^CAN-4$/],
  ["server", "spoilt-by-switch", "fallback-equivalence", /^DOC-3$/],
] as const;

describe("a subject with one defect", () => {
  test.for(DEFECTS)("the %s that %s fails %s, with a short schedule that replays", ([role, name, id, rule]) =>
    inFolder(async (folder) => {
      const subject = ["--", process.execPath, built(`conformance/testing/odd-${role}.js`), name];
      const flags = ["--seed", "1", "--network", "direct", "--only", id];
      const { status, stdout, report } = await runSuite([role, ...flags, ...subject], { TMPDIR: folder });

      expect(report.checks.map((check) => [check.id, check.status])).toEqual([[id, "fail"]]);
      expect([status, report.verdict]).toEqual([1, "fail"]);
      const failure = report.checks[0]?.failure;
      expect(failure?.rule).toMatch(rule);
      expect(failure?.text).toContain("MUST");
      expect(failure?.schedule?.steps.length).toBeLessThanOrEqual(4);
      for (const part of [failure?.text, failure?.replay, "Expected", "Seen", "Schedule"]) {
        expect(stdout).toContain(part);
      }

      const again = await runProgram("sh", ["-c", failure?.replay ?? ""], { TMPDIR: folder });
      expect(again.status).toBe(1);
      expect(again.stdout).toContain(`Rule      ${failure?.rule}:`);

      // The defect is to blame, and not the schedule.
      const saved = failure?.replay?.match(/--replay (\S+)/)?.[1] ?? "";
      const sound = await runCommand([role, "--replay", saved, "--reference"]);
      expect(sound.stdout).toContain("PASS: 1 pass");
    }),
  );
});

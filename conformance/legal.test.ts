import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, test, vi } from "vitest";
import { legalClients, legalServers } from "./testing/legal/subjects.js";
import { built, inFolder, runSuite } from "./testing/run-suite.js";

vi.setConfig({ maxConcurrency: 3 });

const PROPERTIES = ["ordering", "stale-discard", "cancellation", "fallback-equivalence"];
const SUBJECTS = [
  ...Object.keys(legalClients).map((name) => ["client", name]),
  ...Object.keys(legalServers).map((name) => ["server", name]),
];

describe.concurrent("an unusual but legal subject passes", () => {
  test.for(SUBJECTS)("%s %s", ([role, name], { expect }) =>
    inFolder(async (folder) => {
      const witness = join(folder, "witness");
      const subject = [process.execPath, built("conformance/testing/legal/main.js"), role, name, witness];
      const flags = ["--network", "direct", "--seed", "1", "--effort", "0.15"];
      const { status, stdout, report } = await runSuite([role, ...flags, "--", ...subject]);

      expect(status, stdout).toBe(0);
      expect(report.checks.filter(({ failure }) => failure).length, stdout).toBe(0);
      const passed = report.checks.filter((check) => check.status === "pass").map(({ id }) => id);
      expect(passed).toEqual(expect.arrayContaining(PROPERTIES));
      expect(existsSync(witness), "the subject did something unusual").toBe(true);
    }),
  );
});

test("a check whose fault meets nothing is no pass", async ({ expect }) => {
  const subject = [process.execPath, built("conformance/testing/legal/main.js"), "client", "frames-on-poll"];
  const { report } = await runSuite([
    "client",
    "--network",
    "direct",
    "--only",
    "block-page",
    "--",
    ...subject,
  ]);
  expect(report.checks).toMatchObject([{ id: "block-page", status: "not exercised" }]);
});

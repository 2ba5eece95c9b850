// What the site takes from the conformance suite: its checks, the rules that they test, and a report.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type ListedCheck, ROLES } from "../../dist/conformance/reports/list.js";
import { loadRules } from "../../dist/conformance/reports/rules.js";
import { checkAnchor, type Rule } from "./manifest.js";
import { ROOT, STAGE } from "./repository.js";
import { escapeHtml, markdownLine, markdownTable } from "./text.js";

const REPORT_FILE = "sample-report.html";
const REPORT_RUN =
  "conformance client --reference --network direct --network no-http2 --network buffer --effort 0.1 --seed 1";

export function rulesOf(chapters: readonly string[], checks: readonly ListedCheck[]): Record<string, Rule> {
  const ids = [...loadRules().keys()];
  const rules: Record<string, Rule> = {};
  for (const chapter of chapters) {
    const text = readFileSync(join(STAGE, chapter), "utf8");
    for (const id of ids.filter((one) => text.includes(`**${one}** `))) {
      rules[id] = { chapter, checks: checks.filter((check) => check.rules.includes(id)) };
    }
  }
  return rules;
}

export function checksPage(checks: readonly ListedCheck[]): string {
  const tables = ROLES.map((role) => {
    const rows = checks
      .filter((check) => check.role === role)
      .map((check) => [
        `<a id="${escapeHtml(checkAnchor(check))}"></a>\`${check.id}\``,
        markdownLine(check.summary),
        check.rules.join(", "),
      ]);
    return `## Of a ${role}\n\n${markdownTable(["Check", "Finds out", "Rules"], rows)}`;
  });
  return `# The suite's checks

Each check is made to test the rules beside it. The suite's peer watches the wire all along, so a failure may name another
rule. To run one check, pass \`--only CHECK\` to [\`towline conformance\`](/docs/conformance.md).

${tables.join("\n\n")}
`;
}

/** Runs the suite, publishes its report, and returns the page that introduces it. A failed run fails the build. */
export async function reportPage(): Promise<string> {
  const words = [...REPORT_RUN.split(" "), "--html", join(STAGE, "public", REPORT_FILE)];
  await promisify(execFile)(process.execPath, [join(ROOT, "dist/cli/main.js"), ...words], { cwd: ROOT });
  return `# A sample report

[Open the report](/${REPORT_FILE}) of a short run against the reference client, which was made when this site was built:

\`\`\`sh
towline ${REPORT_RUN} --html ${REPORT_FILE}
\`\`\`

[Test an implementation](/docs/conformance.md) shows how to get one for yours.
`;
}

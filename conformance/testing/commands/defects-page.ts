import type { Role } from "../../peer/wire.js";
import { ROLES } from "../../reports/list.js";
import { byRuleId } from "../../reports/rules.js";
import { legalClients, legalServers } from "../legal/subjects.js";
import { type Facts, mustsOf, type RoleFacts } from "../traceability.js";
import { code, markdownTable } from "./markdown.js";

export const DEFECTS_PAGE = "docs/defects.md";

const KINDS: Readonly<Record<string, string>> = {
  "other-role": "binds the other role",
  unobservable: "cannot be observed",
  unchecked: "not checked",
};

function totals(facts: Facts): string {
  const musts = mustsOf(facts);
  const rows = ROLES.map((role) => {
    const { checks, defects, exemptions } = facts[role];
    const exempt = (kind?: string) => musts.filter((id) => exemptions[id]?.kind === kind).length;
    const counts = [exempt(), ...Object.keys(KINDS).map(exempt), checks.length, defects.length];
    return [role, ...counts.map(String)];
  });
  return markdownTable(
    ["Role", "Checked", "Bind the other role", "Cannot be observed", "Not checked", "Checks", "Defects"],
    rows,
  );
}

function cell({ defects, exemptions }: RoleFacts, id: string): string {
  const kind = exemptions[id]?.kind;
  const caught = defects
    .filter(({ rule }) => rule === id)
    .map(
      ({ name, description, check }) => `${code(name)}: ${description.replace(/\.$/, "")} (${code(check)})`,
    );
  return kind === "other-role" ? "–" : kind ? `*${KINDS[kind]}*` : caught.join(". ");
}

function exempt(facts: Facts): string {
  const rows = ROLES.flatMap((role) =>
    Object.entries(facts[role].exemptions)
      .filter(([, { kind }]) => kind !== "other-role")
      .map(([id, { kind, reason }]) => [id, role, KINDS[kind] ?? kind, reason]),
  );
  return markdownTable(
    ["Rule", "Role", "Standing", "Reason"],
    rows.sort(([a = ""], [b = ""]) => byRuleId(a, b)),
  );
}

function legal(role: Role): string[][] {
  const subjects = Object.entries(role === "client" ? legalClients : legalServers);
  return subjects.map(([name, { description }]) => [role, code(name), description]);
}

export function defectsPage(facts: Facts): string {
  const musts = mustsOf(facts).sort(byRuleId);
  const matrix = musts.map((id) => [id, cell(facts.client, id), cell(facts.server, id)]);
  return `# What the suite catches

${musts.length} rules of the [specification](../spec/README.md) have a MUST. For each role, such a rule has a check and a subject that
breaks it, or is exempt for a stated reason. \`npm run defects\` writes this page, and a test keeps it fresh.

${totals(facts)}

A rule counts as checked when one defect is caught under its id. A rule with several clauses may have some that no defect
breaks.

## Defects

Each is the reference, changed from outside in one way. The tests require the check in brackets to fail it under exactly
that rule, at the default effort. A dash means that the rule's MUST binds only the other role. To see one fail, in a clone:

\`\`\`sh
node dist/cli/main.js conformance client --only CHECK -- node dist/conformance/testing/odd-client.js NAME
\`\`\`

${markdownTable(["Rule", "Client", "Server"], matrix)}

## Rules without a check

${exempt(facts)}

## Unusual subjects that pass

These break no rule. The tests require each to pass on \`direct\` with no warning, and to have really been unusual in that run.

${markdownTable(["Role", "Subject", "What it does"], ROLES.flatMap(legal))}
`;
}

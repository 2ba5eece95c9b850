import { exemptions as clientExemptions } from "../coverage/client.js";
import { exemptions as serverExemptions } from "../coverage/server.js";
import type { Role } from "../peer/wire.js";
import { type ListedCheck, listChecks, ROLES } from "../reports/list.js";
import { loadRules } from "../reports/rules.js";
import { clientDefects } from "./defects/client/index.js";
import type { Defect } from "./defects/defect.js";
import { serverDefects } from "./defects/server/index.js";

/** What ties one role's checks to the specification. */
export interface RoleFacts {
  readonly checks: readonly Pick<ListedCheck, "id" | "rules">[];
  readonly defects: readonly Omit<Defect<unknown>, "apply">[];
  readonly exemptions: Readonly<Record<string, { readonly kind: string; readonly reason: string }>>;
}

export interface Facts extends Readonly<Record<Role, RoleFacts>> {
  /** The text of every rule, by id. */
  readonly rules: ReadonlyMap<string, string>;
}

export function gatherFacts(): Facts {
  return {
    rules: loadRules(),
    client: { checks: listChecks("client"), defects: clientDefects, exemptions: clientExemptions },
    server: { checks: listChecks("server"), defects: serverDefects, exemptions: serverExemptions },
  };
}

export function mustsOf({ rules }: Facts): string[] {
  return [...rules].filter(([, text]) => text.includes("MUST")).map(([id]) => id);
}

/** Every missing or dangling link among rules, checks, defects and exemptions. */
export function findGaps(facts: Facts): string[] {
  const unowned = mustsOf(facts).filter((id) =>
    ROLES.every((role) => facts[role].exemptions[id]?.kind === "other-role"),
  );
  return [
    ...unowned.map((id) => `each role leaves ${id} to the other`),
    ...ROLES.flatMap((role) =>
      [...fromRules(facts, facts[role]), ...toRules(facts, facts[role])].map((gap) => `${role}: ${gap}`),
    ),
  ];
}

function* fromRules(facts: Facts, { checks, defects, exemptions }: RoleFacts): Generator<string> {
  for (const id of mustsOf(facts)) {
    const checked = checks.some(({ rules }) => rules.includes(id));
    if (checked && exemptions[id]) {
      yield `${id} has both a check and an exemption`;
    } else if (checked && !defects.some(({ rule }) => rule === id)) {
      yield `${id} has a check but no defect`;
    } else if (!checked && !exemptions[id]?.reason) {
      yield `${id} has neither a check nor an exemption with a reason`;
    }
  }
}

function* toRules(facts: Facts, { checks, defects, exemptions }: RoleFacts): Generator<string> {
  const musts = mustsOf(facts);
  for (const { id, rules } of checks) {
    if (rules.length === 0) {
      yield `the check ${id} names no rule`;
    }
    yield* rules
      .filter((rule) => !facts.rules.has(rule))
      .map((rule) => `the check ${id} names ${rule}, which is no rule`);
  }
  for (const { name, rule, check } of defects) {
    if (!checks.some(({ id, rules }) => id === check && rules.includes(rule))) {
      yield `the defect ${name} needs a check ${check} that names ${rule}`;
    }
  }
  yield* Object.keys(exemptions)
    .filter((id) => !musts.includes(id))
    .map((id) => `the exemption ${id} is for no MUST`);
  for (const names of [checks.map(({ id }) => id), defects.map(({ name }) => name)]) {
    yield* names
      .filter((name, index) => names.indexOf(name) < index)
      .map((name) => `the name ${name} is used twice`);
  }
}

import type { Check } from "../checks/check.js";
import type { Role } from "../peer/wire.js";
import { CHECKS } from "../rigs.js";

export const ROLES: readonly Role[] = ["client", "server"];

/** A check, as `--list` describes it. */
export interface ListedCheck {
  readonly id: string;
  readonly role: Role;
  readonly summary: string;
  readonly rules: readonly string[];
  /** `passable` networks are those on which some carrier works. A list gives their names. */
  readonly networks: "direct" | "passable" | "impassable" | readonly string[];
  readonly needs: NonNullable<Check<unknown>["needs"]>;
}

export function listChecks(role: Role): ListedCheck[] {
  return CHECKS[role].map(({ id, summary, rules, everywhere, impassable, gates, needs = {} }) => {
    const networks = gates ?? (impassable ? "impassable" : everywhere ? "passable" : "direct");
    return { id, role, summary, rules, networks, needs };
  });
}

const WHERE = { direct: "direct", passable: "every network", impassable: "networks with no connection" };

export function formatList(checks: readonly ListedCheck[]): string {
  const entries = checks.map(({ id, role, summary, rules, networks, needs }) => {
    const wants = [
      ...(needs.exchanges ?? []),
      ...(needs.carriers ? [needs.carriers.join(" or ")] : []),
      ...(needs.adapter ? ["an adapter"] : []),
    ];
    const where = typeof networks === "string" ? WHERE[networks] : networks.join(", ");
    const terms = `${where}${wants.length > 0 ? `; needs ${wants.join(", ")}` : ""}`;
    return `${role} ${id} (${terms})\n  ${summary}\n  ${rules.join(" ")}\n`;
  });
  return entries.join("\n");
}

import type { Check } from "../checks/check.js";
import { clientChecks } from "../checks/client-checks.js";
import { serverChecks } from "../checks/server-checks.js";
import type { Role } from "../peer/wire.js";

export const ROLES: readonly Role[] = ["client", "server"];

/** A check, as `--list` describes it. */
export interface ListedCheck {
  readonly id: string;
  readonly role: Role;
  readonly summary: string;
  readonly rules: readonly string[];
  /** Whether it runs on every network, or only on `direct`. */
  readonly everywhere: boolean;
  readonly needs: NonNullable<Check<unknown>["needs"]>;
}

export function listChecks(role: Role): ListedCheck[] {
  return (role === "client" ? clientChecks : serverChecks).map(
    ({ id, summary, rules, everywhere = false, needs = {} }) => ({
      id,
      role,
      summary,
      rules,
      everywhere,
      needs,
    }),
  );
}

export function formatList(checks: readonly ListedCheck[]): string {
  const entries = checks.map(({ id, role, summary, rules, everywhere, needs }) => {
    const wants = [
      ...(needs.exchanges ?? []),
      ...(needs.carriers ? [needs.carriers.join(" or ")] : []),
      ...(needs.adapter ? ["an adapter"] : []),
    ];
    const terms = `${everywhere ? "every network" : "direct"}${wants.length > 0 ? `; needs ${wants.join(", ")}` : ""}`;
    return `${role} ${id} (${terms})\n  ${summary}\n  ${rules.join(" ")}\n`;
  });
  return entries.join("\n");
}

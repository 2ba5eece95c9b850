import { networks } from "../../networks/catalog.js";
import type { Role } from "../../peer/wire.js";
import { runConformance } from "../../runner.js";
import { built } from "../run-suite.js";

/** Runs a one-defect subject against its check alone. `found` is the status and the rule. */
export async function verdictOn(role: Role, { name, check }: { name: string; check: string }) {
  const { error, checks } = await runConformance({
    role,
    target: { command: [process.execPath, built(`conformance/testing/odd-${role}.js`), name] },
    networks: networks.filter((network) => network.name === "direct"),
    only: [check],
    seed: 1,
  });
  const [result] = checks;
  const { rule, expected, seen } = result?.failure ?? {};
  return {
    found: [result?.status, rule],
    detail: JSON.stringify({ error, reason: result?.reason, expected, seen }),
  };
}

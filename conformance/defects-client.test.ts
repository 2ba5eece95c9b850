import { describe, expect, test, vi } from "vitest";
import { networks } from "./networks/catalog.js";
import { runConformance } from "./runner.js";
import { clientDefects, clientLapses } from "./testing/defects/client/index.js";
import { built } from "./testing/run-suite.js";

// About one subject in four hangs by design, and is caught by the time-out. Those waits overlap.
vi.setConfig({ maxConcurrency: 10 });

async function verdictOn({ name, check }: { name: string; check: string }) {
  const { error, checks } = await runConformance({
    role: "client",
    target: { command: [process.execPath, built("conformance/testing/odd-client.js"), name] },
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

describe.concurrent("a client with one defect", () => {
  test.for(clientDefects)("$name fails $check under $rule", async (defect) => {
    const { found, detail } = await verdictOn(defect);
    expect(found, detail).toEqual(["fail", defect.rule]);
  });

  test.for(clientLapses)("$name is warned by $check under $rule", async (lapse) => {
    const { found, detail } = await verdictOn(lapse);
    expect(found, detail).toEqual(["warning", lapse.rule]);
  });
});

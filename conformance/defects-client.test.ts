import { describe, expect, test, vi } from "vitest";
import { clientDefects, clientLapses } from "./testing/defects/client/index.js";
import { verdictOn } from "./testing/defects/verdict.js";

// About one subject in four hangs by design, and is caught by the time-out. Those waits overlap.
vi.setConfig({ maxConcurrency: 6 });

describe.concurrent("a client with one defect", () => {
  test.for(clientDefects)("$name fails $check under $rule", async (defect) => {
    const { found, detail } = await verdictOn("client", defect);
    expect(found, detail).toEqual(["fail", defect.rule]);
  });

  test.for(clientLapses)("$name is warned by $check under $rule", async (lapse) => {
    const { found, detail } = await verdictOn("client", lapse);
    expect(found, detail).toEqual(["warning", lapse.rule]);
  });
});

import { describe, expect, test, vi } from "vitest";
import { serverDefects, serverLapses } from "./testing/defects/server/index.js";
import { verdictOn } from "./testing/defects/verdict.js";

// About one subject in six hangs by design, and is caught by the time-out. Those waits overlap.
vi.setConfig({ maxConcurrency: 6 });

describe.concurrent("a server with one defect", () => {
  test.for(serverDefects)("$name fails $check under $rule", async (defect) => {
    const { found, detail } = await verdictOn("server", defect);
    expect(found, detail).toEqual(["fail", defect.rule]);
  });

  test.for(serverLapses)("$name is warned by $check under $rule", async (lapse) => {
    const { found, detail } = await verdictOn("server", lapse);
    expect(found, detail).toEqual(["warning", lapse.rule]);
  });
});

import { describe, expect, test, vi } from "vitest";
import { PeerSession } from "./peer/session.js";
import { batchOf } from "./peer/wire.js";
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

test("old acks that are still on their way do not hide an ack of a gap", async ({ onTestFinished }) => {
  const { inject } = PeerSession.prototype;
  const spy = vi.spyOn(PeerSession.prototype, "inject").mockImplementation(function (batch) {
    inject.call(this, batch);
    if (batch.frames.length > 1) for (let i = 0; i < 3; i++) this.receive(batchOf({ ack: 1 }));
  });
  onTestFinished(() => spy.mockRestore());
  const { found, detail } = await verdictOn("server", { name: "acknowledges-gaps", check: "sequence" });
  expect(found, detail).toEqual(["fail", "SES-10"]);
});

import { finish, startServer, startTowline } from "../harness/command.js";
import { afresh, COSTS } from "../harness/growth.js";
import { openPath } from "../harness/path.js";
import { expectSame } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";

export const doctor: Workload = {
  name: "doctor",
  title:
    "`towline doctor` on a clear path. It has no input to enlarge, so the round trip is made ten times as long",
  metrics: COSTS,
  rounds: 1,
  warmUps: 0,
  staggerMs: 1000,
  targets: Object.keys(COSTS).map((metric) => ({
    subject: "towline at 50 ms",
    metric,
    versus: ["times", "towline at 5 ms"],
    bound: ["at most", 10],
  })),
  contenders: [5, 50].map((roundTripMs) =>
    afresh(`towline at ${roundTripMs} ms`, "towline", async (stage) => {
      const path = await openPath((await stage.share(startServer)).url, { roundTripMs });
      stage.defer(path.close);
      return finish(startTowline(stage, ["doctor", path.url, "--json"]), (output) =>
        expectSame("the carrier", JSON.parse(output).carrier, "duplex"),
      );
    }),
  ),
};

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { finish, startTowline } from "../harness/command.js";
import { COSTS, growth } from "../harness/growth.js";
import { expectSame } from "../harness/tokens.js";

export const suite = growth(
  {
    name: "suite",
    title:
      "`towline conformance server --reference --network direct` at `--effort 0.3`, with the runner's memory",
    metrics: COSTS,
    rounds: 1,
  },
  {
    towline(stage, scale) {
      const report = join(stage.settings.scratch, `report-${scale}.json`);
      const effort = String(scale * stage.size(0.3, 0.01));
      const flags = [
        "--reference",
        "--network",
        "direct",
        "--seed",
        "1",
        "--effort",
        effort,
        "--json",
        report,
      ];
      return finish(startTowline(stage, ["conformance", "server", ...flags]), () =>
        expectSame("the verdict", JSON.parse(readFileSync(report, "utf8")).verdict, "pass"),
      );
    },
  },
);

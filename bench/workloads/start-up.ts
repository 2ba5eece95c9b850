import { finish, startNode, startServer, startTowline } from "../harness/command.js";
import { afresh, COSTS } from "../harness/growth.js";
import { now } from "../harness/streams.js";
import { expectSame } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";

const COMMANDS: [string, ...string[]][] = [["--help"], ["ask", "--help"], ["pipe", "--help"]];

export const startUp: Workload = {
  name: "start-up",
  title:
    "A command from start to exit, and `towline serve` until it listens, beside a Node that does nothing",
  metrics: COSTS,
  rounds: 3,
  targets: [],
  contenders: [
    ...COMMANDS.map((args) =>
      afresh(`towline ${args.join(" ")}`, "towline", (stage) =>
        finish(startTowline(stage, args), (output) =>
          expectSame("the first word", output.split(" ")[0], "Usage:"),
        ),
      ),
    ),
    afresh("towline serve", "towline", async (stage) => {
      const start = now();
      const server = await startServer(stage);
      return { time: now() - start, memory: await server.stop() };
    }),
    afresh("node", "node", (stage) =>
      finish(startNode(stage, "node", ["--print", "1"]), (output) => expectSame("the output", output, "1\n")),
    ),
  ],
};

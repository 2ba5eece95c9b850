import { randomBytes } from "node:crypto";
import { crc32 } from "node:zlib";
import { startProgram, startServer, startTowline } from "../harness/command.js";
import { BOTH_ENDS, growth } from "../harness/growth.js";
import type { Stage } from "../harness/stage.js";
import { expectSame } from "../harness/tokens.js";

async function echo(stage: Stage, scale: number, start: () => ReturnType<typeof startProgram>) {
  const input = randomBytes(scale * stage.size(8 << 20, 1 << 16));
  const { child, done } = start();
  let checksum = 0;
  child.stdout.on("data", (bytes: Buffer) => (checksum = crc32(bytes, checksum)));
  child.stdin.end(input);
  const cost = await done;
  expectSame("the checksum of the output", checksum, crc32(input));
  return cost;
}

export const pipe = growth(
  {
    name: "pipe",
    title: "8 MiB of random bytes through `towline pipe` to `cat` and back, start-up included",
    metrics: BOTH_ENDS,
    rounds: 3,
  },
  {
    async towline(stage, scale) {
      const server = await startServer(stage, ["--pipe", "cat=cat"]);
      const cost = await echo(stage, scale, () => startTowline(stage, ["pipe", server.url, "cat"]));
      return { ...cost, serverMemory: await server.stop() };
    },
    cat: (stage, scale) => echo(stage, scale, () => startProgram(stage, "cat", [])),
  },
);

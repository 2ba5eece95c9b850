// The reference server, wrapped from outside to be broken in one way.
// Usage: node odd-server.js NAME
import { createServer } from "../../reference-impl/server/index.js";
import { runServerAdapter } from "../subjects/server-adapter.js";
import { hearing } from "./defects/patches.js";
import { serverDefects, serverLapses } from "./defects/server/index.js";

/** It shows only through what follows from it, so it has no one rule to be caught under. */
const ignoresOrder = {
  name: "ignores-order",
  apply: () =>
    hearing(({ frames }) => {
      const numbers = frames.map(({ sequence }) => sequence).sort((a, b) => a - b);
      for (const [index, frame] of frames.entries()) frame.sequence = numbers[index] ?? 0;
    }),
};

const name = process.argv[2] ?? "";
const oddity = [...serverDefects, ...serverLapses, ignoresOrder].find((one) => one.name === name);
if (!oddity) {
  throw new Error(`there is no server "${name}"`);
}
await runServerAdapter({
  name,
  createServer,
  createSpare: createServer,
  carriers: ["duplex", "sse", "poll"],
  ...(await oddity.apply()),
});

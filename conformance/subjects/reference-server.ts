import { createServer } from "../../reference-impl/server/index.js";
import { runServerAdapter } from "./server-adapter.js";

await runServerAdapter({
  name: "towline reference",
  createServer,
  createSpare: createServer,
  carriers: ["duplex", "sse", "poll"],
});

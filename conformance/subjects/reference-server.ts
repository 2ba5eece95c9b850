import { createServer } from "../../reference-impl/server/index.js";
import { runServerAdapter } from "./server-adapter.js";

await runServerAdapter({ name: "towline reference", createServer, carriers: ["duplex", "sse", "poll"] });

export * from "../server/agent-api.js";
export { serveWorker } from "./serve.js";

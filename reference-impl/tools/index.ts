export type { WorkspaceTool } from "./define-tool.js";
export {
  connectMcp,
  type McpCommand,
  type McpEndpoint,
  type McpServer,
  type McpTools,
} from "./mcp/servers.js";
export { type WorkspaceOptions, workspaceTools } from "./workspace-tools.js";

export type { WorkspaceTool } from "./define-tool.js";
export { type WorkspaceOptions, workspaceTools } from "./workspace-tools.js";

import type { Diff } from "../exchanges/diffs/diff.js";
import { changeTools } from "./change-files.js";
import type { WorkspaceTool } from "./define-tool.js";
import { listFilesTool, searchTool } from "./find-files.js";
import { readFileTool } from "./read-file.js";
import { runCommandTool } from "./run-command.js";
import { Workspace } from "./workspace.js";

export interface WorkspaceOptions {
  /** The directory that the file tools stay in, and where commands start. */
  readonly root: string;
  /**
   * Hears of each change by a file tool, as soon as it is made and in that order, even if the call is then cancelled.
   * It is not awaited. What a command changes is not reported.
   */
  readonly onDiff?: ((diff: Diff) => unknown) | undefined;
}

/** Tools that read, search and change the files of one directory, and run commands in it. */
export function workspaceTools({ root, onDiff }: WorkspaceOptions): WorkspaceTool[] {
  const workspace = new Workspace(root, onDiff);
  return [
    readFileTool(workspace),
    listFilesTool(workspace.root),
    searchTool(workspace.root),
    ...changeTools(workspace),
    runCommandTool(workspace.root),
  ];
}

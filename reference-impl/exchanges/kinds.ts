/** The kinds of channel that the specification defines. */
export const KINDS = {
  document: "document",
  completion: "completion",
  task: "task",
  tool: "tool",
  diffs: "diffs",
  pipe: "pipe",
} as const;

import { randomUUID } from "node:crypto";
import { DiffsRequestSchema, DiffsResponseSchema } from "../../../../gen/towline/v1/diffs_pb.js";
import { PipeRequestSchema, PipeResponseSchema } from "../../../../gen/towline/v1/pipe_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { TaskResponseSchema } from "../../../../gen/towline/v1/task_pb.js";
import type { DiffLog } from "../../../../reference-impl/server/index.js";
import { around, reading, saying, sending } from "../patches.js";
import { awaitingFinish, defect, never, recoding, withOptions } from "./wrapping.js";

/** Changes what each server passes to its log of diffs. */
function appending(change: (...args: Parameters<DiffLog["append"]>) => Parameters<DiffLog["append"]>) {
  return withOptions(({ diffs }) => ({
    diffs: { ...diffs, append: (...args) => diffs.append(...change(...args)) },
  }));
}

export const exchangeDefects = [
  defect(["awaits-task-finish", "TSK-1", "task-stream"], "Reads a task only after its finish", () =>
    awaitingFinish("task"),
  ),
  defect(["numbers-plans-from-zero", "TSK-2", "task-stream"], "Numbers plans from 0", () =>
    sending("task", TaskResponseSchema, ({ body }) => body.case === "plan" && body.value.revision--),
  ),
  defect(["orphans-calls", "TSK-4", "orphaned-calls"], "Leaves a task's calls open when it ends", () =>
    saying((batch) => (batch.cancels = [])),
  ),
  defect(["assumes-failure", "TOL-8", "tool-outcomes"], "Takes a call without a result as failed", () =>
    withOptions(({ task }) => ({
      task(request) {
        around(request.tools, "call", (call) => async (...args) => {
          const result = await call(...args);
          return result.outcome === "unknown" ? { ...result, outcome: "failure" } : result;
        });
        return task(request);
      },
    })),
  ),

  defect(["versions-from-zero", "DIF-3", "diff-log"], "Numbers a log from 0", () =>
    sending("diffs", DiffsResponseSchema, (answer) => answer.version--),
  ),
  defect(
    ["forgets-diffs", "DIF-4", "diff-durability"],
    "Keeps a log only for as long as the server runs",
    () =>
      withOptions(({ diffs }) => {
        const life = randomUUID();
        return {
          diffs: {
            ...diffs,
            append: (key, all) => diffs.append({ ...key, workspace: life + key.workspace }, all),
          },
        };
      }),
  ),
  defect(["records-twice", "DIF-5", "diff-log"], "Records a known id again", () =>
    appending((key, diffs) => [key, diffs.map((diff) => ({ ...diff, id: randomUUID() }))]),
  ),
  defect(["takes-any-path", "DIF-7", "bad-diffs"], "Records a path that leads out of the workspace", () =>
    reading(
      "diffs",
      DiffsRequestSchema,
      ({ body }) =>
        body.case === "diff" && Object.assign(body.value, { path: body.value.path.replace("..", "x") }),
    ),
  ),
  defect(["shares-logs", "DIF-9", "diff-principals"], "Keeps one log for a workspace's name", () =>
    appending((key, diffs) => [{ ...key, principal: "all" }, diffs]),
  ),
  defect(["misnames-finished-diffs", "DIF-10", "diff-log"], "Answers finish with UNAVAILABLE", () =>
    recoding("diffs", Code.OK, Code.UNAVAILABLE),
  ),

  defect(["ignores-case", "PIP-2", "pipe-names"], "Takes a service's name in any case", () =>
    reading(
      "pipe",
      PipeRequestSchema,
      ({ body }) => body.case === "name" && Object.assign(body, { value: body.value.toLowerCase() }),
    ),
  ),
  defect(["decodes-pipes", "PIP-3", "pipe-bytes"], "Passes a pipe's input through UTF-8", () =>
    reading(
      "pipe",
      PipeRequestSchema,
      ({ body }) =>
        body.case === "input" &&
        Object.assign(body, { value: Buffer.from(Buffer.from(body.value).toString()) }),
    ),
  ),
  defect(["stops-at-finish", "PIP-4", "pipe-bytes"], "Relays no output after the end of input", () =>
    sending("pipe", PipeResponseSchema, ({ body }, { finished }) =>
      finished && body.case !== "exit" ? [] : undefined,
    ),
  ),
  defect(["omits-exit", "PIP-5", "pipe-bytes"], "Ends a pipe without its exit status", () =>
    sending("pipe", PipeResponseSchema, ({ body }) => (body.case === "exit" ? [] : undefined)),
  ),
  defect(["leaves-services", "PIP-6", "pipe-stop"], "Does not tell a service to stop", () =>
    withOptions(({ pipes }) => ({
      pipes: { ...pipes, hold: (pipe, context) => pipes.hold({ ...pipe, signal: never() }, context) },
    })),
  ),
];

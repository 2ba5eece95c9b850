import { DiffsRequestSchema, DiffsResponseSchema } from "../../../../gen/towline/v1/diffs_pb.js";
import { PipeRequestSchema } from "../../../../gen/towline/v1/pipe_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { ToolRequestSchema, ToolResponseSchema } from "../../../../gen/towline/v1/tool_pb.js";
import type { TaskOptions, Tool } from "../../../../reference-impl/client/index.js";
import { Task } from "../../../../reference-impl/exchanges/task/editor.js";
import {
  always,
  around,
  defect,
  hearing,
  mistaking,
  onClient,
  reading,
  sending,
  type Wrapping,
} from "./wrapping.js";

function tasking(change: (options: TaskOptions) => TaskOptions): Wrapping {
  return onClient((client) =>
    around(
      client,
      "task",
      (task) =>
        (prompt, options = {}) =>
          task(prompt, { ...options, ...change(options) }),
    ),
  );
}

function retried(tool: Tool): Tool {
  return { ...tool, run: (...args) => Promise.resolve(tool.run(...args)).catch(() => tool.run(...args)) };
}

export const exchangeDefects = [
  defect(["repeats-tasks", "SES-22", "lost-task"], "Starts a task again when its session is lost", () =>
    onClient((client) =>
      around(
        client,
        "task",
        (task) =>
          async function* (...args) {
            try {
              yield* task(...args);
            } catch {
              yield* task(...args);
            }
          },
      ),
    ),
  ),
  defect(["ignores-task-failures", "TSK-3", "tasks"], "Reports a task as done after UNAVAILABLE", () =>
    mistaking(Code.UNAVAILABLE, Code.OK),
  ),
  defect(
    ["ignores-order", "TSK-3", "tasks"],
    "Delivers a batch's frames in the order in which they stand",
    () =>
      hearing(({ frames }) => {
        const places = frames.map(({ sequence }) => sequence).sort((a, b) => a - b);
        for (const frame of frames) frame.sequence = places.shift() ?? 0;
      }),
  ),
  defect(["retries-tools", "TOL-1", "tool-results"], "Runs a tool again when it fails", () =>
    tasking(({ tools }) => ({ tools: tools?.map(retried) })),
  ),
  defect(["outlives-tasks", "TOL-2", "tool-refusals"], "Starts a tool although its task has ended", () =>
    always(Task.prototype, "live", () => true),
  ),
  defect(["omits-results", "TOL-4", "tool-results"], "Ends a call without a result", () =>
    sending("tool", ToolResponseSchema, ({ body }) => (body.case === "result" ? [] : undefined)),
  ),
  defect(["ignores-deadlines", "TOL-5", "tool-stops"], "Lets a tool run past its deadline", () =>
    reading("tool", ToolRequestSchema, (request) => (request.timeoutMs = 0)),
  ),
  defect(["ignores-refusals", "TOL-6", "tool-refusals"], "Takes any answer of the user's as approval", () =>
    tasking(({ approve }) => ({ approve: async (...args) => (await approve?.(...args)) !== undefined })),
  ),
  defect(["omits-workspace", "DIF-1", "diffs"], "Does not name the workspace", () =>
    sending("diffs", DiffsRequestSchema, ({ body }) => (body.case === "workspace" ? [] : undefined)),
  ),
  defect(["reorders-diffs", "DIF-2", "diffs"], "Sends its first diff after the second", () => {
    let release: (() => void) | undefined;
    return onClient((client) =>
      around(client, "recordDiff", (record) => async (...args) => {
        if (release) release();
        else await new Promise<void>((resolve) => (release = resolve));
        return record(...args);
      }),
    );
  }),
  defect(["presumes-recorded", "DIF-6", "diffs"], "Takes a diff as recorded once it is sent", () =>
    onClient((client) =>
      around(client, "recordDiff", (record) => async (...args) => {
        record(...args).catch(() => {});
        return 1;
      }),
    ),
  ),
  defect(["renames-diffs", "DIF-6", "resent-diffs"], "Gives a diff a new id on each channel", () => {
    reading("diffs", DiffsResponseSchema, (response) => (response.id = response.id.replace(/#.*/, "")));
    return sending("diffs", DiffsRequestSchema, ({ body }, channel) => {
      if (body.case === "diff") body.value.id += `#${channel.id}`;
    });
  }),
  defect(["names-twice", "PIP-1", "pipes"], "Sends the service's name twice", () =>
    sending("pipe", PipeRequestSchema, (request) =>
      request.body.case === "name" ? [request, request] : undefined,
    ),
  ),
  defect(["pipes-text", "PIP-3", "pipes"], "Decodes each piece of input as UTF-8", () =>
    sending("pipe", PipeRequestSchema, ({ body }) => {
      if (body.case === "input") body.value = Buffer.from(Buffer.from(body.value).toString());
    }),
  ),
  defect(["presumes-exit", "PIP-7", "pipes"], "Reports a pipe that ended without an exit as done", () =>
    onClient((client) =>
      around(client, "pipe", (open) => async (...args) => {
        const pipe = await open(...args);
        const output = pipe[Symbol.asyncIterator]();
        const next = () => output.next().catch(() => ({ done: true, value: undefined }));
        return Object.assign(pipe, { [Symbol.asyncIterator]: () => ({ next }) });
      }),
    ),
  ),
];

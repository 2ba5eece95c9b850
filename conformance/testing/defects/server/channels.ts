import { PassThrough } from "node:stream";
import { create } from "@bufbuild/protobuf";
import { FinishSchema } from "../../../../gen/towline/v1/batch_pb.js";
import { TaskResponseSchema } from "../../../../gen/towline/v1/task_pb.js";
import { Scheduler } from "../../../../reference-impl/session/scheduler.js";
import { batchOf } from "../../../peer/wire.js";
import { around, framing, hearing, offendedBy, sending } from "../patches.js";
import { defect, inCore, never, withOptions } from "./wrapping.js";

export const channelDefects = [
  defect(["uses-odd-ids", "CHN-1", "tool-outcomes"], "Gives its tool calls odd ids", () =>
    framing(({ channel }) => channel % 2 === 0 && { channel: channel + 101 }),
  ),
  inCore("omits-open", "tool-outcomes"),
  inCore("misnames-refusals"),
  defect(["finishes-as-acceptor", "CHN-5", "unknown-input"], "Sends finish in place of end", () =>
    framing(({ body }) => body.case === "end" && { body: { case: "finish", value: create(FinishSchema) } }),
  ),
  defect(["ends-twice", "CHN-6", "bad-messages"], "Sends each end on the first channel that it ended", () => {
    let first: number | undefined;
    return framing(({ channel, body }) => {
      if (body.case === "end") first ??= channel;
      return body.case === "end" && { channel: first };
    });
  }),
  defect(["ends-too-soon", "CHN-7", "task-stream"], "Ends a task with OK ahead of its last text", () =>
    sending("task", TaskResponseSchema, ({ body }) =>
      body.case === "text" && body.value.text === "\n" ? [] : undefined,
    ),
  ),
  defect(
    ["refuses-late-frames", "CHN-8", "unknown-input"],
    "Closes over a message for an ended channel",
    () => offendedBy(({ frames }) => frames.some(({ body }) => body.case === "message")),
  ),
  inCore("dies-of-garbage"),
  defect(
    ["drops-fragments", "CHN-10", "message-forms"],
    "Takes the last frame of a message for all of it",
    () =>
      hearing(({ frames }) => {
        for (const frame of frames) if (frame.body.case === "fragment") frame.body = { case: undefined };
      }),
  ),
  defect(
    ["starves-latecomers", "CHN-12", "fairness"],
    "Gives a second busy channel no turn while the first has more to send",
    () =>
      around(Scheduler.prototype, "update", (update) => (channel) => {
        if (channel.id === 1 || channel.outflow.queuedBytes === 0) update(channel);
      }),
  ),
  defect(["ignores-credit", "CRD-1", "obeys-credit"], "Gives itself credit", () =>
    hearing((batch) => {
      batch.credits = batchOf({ credits: [{ channel: 3, limitBytes: 1_000_000n }] }).credits;
    }),
  ),
  inCore("refuses-overdrafts", "grants-credit"),
  inCore("grants-nothing", "grants-credit"),
  inCore("waits-in-silence", "obeys-credit"),
  inCore("grants-once", "grants-credit"),
  inCore("blocks-everything", "obeys-credit"),
  defect(
    ["settles-with-editor", "CAN-1", "tool-cancel"],
    "Tells the handler of a cancelled call only when the editor has answered",
    () =>
      withOptions(({ task }) => ({
        task: (request) =>
          task({
            ...request,
            tools: { ...request.tools, call: (name, input) => request.tools.call(name, input) },
          }),
      })),
  ),
  inCore("cancels-once", "tool-cancel"),
  defect(["keeps-producing", "CAN-4", "cancellation"], "Lets a cancelled producer run to its end", () =>
    withOptions(({ complete }) => ({
      async *complete({ document, offset }) {
        const tokens = new PassThrough({ objectMode: true }).on("error", () => {});
        const produce = async () => {
          for await (const token of complete({ document, offset, signal: never() })) tokens.write(token);
        };
        produce().then(
          () => tokens.end(),
          (error: Error) => tokens.destroy(error),
        );
        yield* tokens.iterator({ destroyOnReturn: false });
      },
    })),
  ),
  inCore("misnames-cancels", "task-stream"),
  defect(
    ["forgets-early-cancels", "CAN-6", "early-cancel"],
    "Drops a cancel that is ahead of its open, and its repeats",
    () => {
      const opened = new Set<number>();
      const dropped = new Set<number>();
      return hearing((batch) => {
        for (const id of batch.cancels) if (!opened.has(id)) dropped.add(id);
        for (const { channel } of batch.frames) opened.add(channel);
        batch.cancels = batch.cancels.filter((id) => !dropped.has(id));
      });
    },
  ),
  defect(
    ["refuses-stray-cancels", "CAN-7", "unknown-input"],
    "Closes over a cancel of an id of its own",
    () => offendedBy(({ cancels }) => cancels.some((id) => id % 2 === 0)),
  ),
];

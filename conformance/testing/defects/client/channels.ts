import { create } from "@bufbuild/protobuf";
import type { Frame } from "../../../../gen/towline/v1/batch_pb.js";
import { Code, StatusSchema } from "../../../../gen/towline/v1/status_pb.js";
import { ChannelStream } from "../../../../reference-impl/exchanges/stream.js";
import { Scheduler } from "../../../../reference-impl/session/scheduler.js";
import {
  always,
  around,
  completing,
  defect,
  framing,
  hearing,
  misreading,
  offendedBy,
  saying,
} from "./wrapping.js";

const ending = (code: Code) => ({ body: { case: "end", value: create(StatusSchema, { code }) } }) as const;
const endsWith = ({ body }: Frame, code: Code) => body.case === "end" && body.value.code === code;
const unfinished = ({ body }: Frame) =>
  body.case === "message" && ({ body: { case: "fragment", value: body.value } } as const);
const bytesOf = ({ body }: Frame) => (body.value instanceof Uint8Array ? body.value : undefined);

export const channelDefects = [
  defect(["uses-even-ids", "CHN-1", "conversation"], "Gives its channels even ids", () =>
    framing(({ channel }) => ({ channel: channel + 1 })),
  ),
  defect(["omits-open", "CHN-2", "conversation"], "Sends messages on a channel that it never opened", () =>
    framing(({ body }) => body.case === "open" && { body: { case: undefined } }),
  ),
  defect(["misnames-refusals", "CHN-3", "unknown-input"], "Ends an unknown kind with NOT_FOUND", () =>
    framing((frame) => endsWith(frame, Code.UNIMPLEMENTED) && ending(Code.NOT_FOUND)),
  ),
  defect(["finishes-in-message", "CHN-5", "conversation"], "Sends finish inside a request", () =>
    framing((frame, kind) => kind === "completion" && unfinished(frame)),
  ),
  defect(["ends-own-channels", "CHN-6", "conversation"], "Sends end in place of finish", () =>
    framing(({ body }) => body.case === "finish" && ending(Code.OK)),
  ),
  defect(["ends-in-message", "CHN-7", "tool-results"], "Ends a tool call with OK inside a message", () =>
    framing((frame) => frame.channel % 2 === 0 && unfinished(frame)),
  ),
  defect(
    ["refuses-late-frames", "CHN-8", "unknown-input"],
    "Closes over a message for an ended channel",
    () =>
      offendedBy(({ frames }) =>
        frames.some(({ channel, body }) => channel % 2 === 0 && body.case === "message"),
      ),
  ),
  defect(["dies-of-garbage", "CHN-9", "bad-messages"], "Closes over a message that it cannot decode", () =>
    offendedBy(({ frames }) => frames.some((frame) => bytesOf(frame)?.[0] === 0xff)),
  ),
  defect(["stutters", "CHN-10", "conversation"], "Delivers each chunk twice", () =>
    completing(
      (complete) => (at, options) =>
        complete(at, { ...options, onChunk: (chunk, range) => options?.onChunk?.(chunk + chunk, range) }),
    ),
  ),
  defect(["refuses-empty-messages", "CHN-10", "message-forms"], "Closes over an empty message", () =>
    offendedBy(({ frames }) => frames.some((frame) => bytesOf(frame)?.length === 0)),
  ),
  defect(["starves-bulk", "CHN-12", "long-message"], "Gives no turn to a channel with a long backlog", () =>
    around(Scheduler.prototype, "update", (update) => (channel) => {
      if (channel.outflow.queuedBytes < 16_384) update(channel);
    }),
  ),
  defect(["ignores-credit", "CRD-1", "credit"], "Goes by its own initial credit", () =>
    misreading(["poll"], ({ limits }) => Object.assign(limits ?? {}, { initialCreditBytes: 1e5 })),
  ),
  defect(["refuses-overdrafts", "CRD-2", "credit"], "Closes over a message longer than the credit", () =>
    offendedBy(({ frames }, { terms }) =>
      frames.some((frame) => (bytesOf(frame)?.length ?? 0) > terms.limits.initialCreditBytes),
    ),
  ),
  defect(["grants-nothing", "CRD-3", "credit"], "Never raises a limit", () =>
    saying((batch) => (batch.credits = [])),
  ),
  defect(["waits-in-silence", "CRD-4", "credit"], "Never says blocked", () =>
    saying((batch) => (batch.blocked = [])),
  ),
  defect(["grants-once", "CRD-5", "credit"], "Does not repeat a grant", () => {
    const granted = new Set<string>();
    return saying((batch) => {
      batch.credits = batch.credits.filter(
        ({ channel, limitBytes }) => granted.size < granted.add(`${channel} ${limitBytes}`).size,
      );
    });
  }),
  defect(["blocks-everything", "CRD-6", "credit"], "Stops all channels once one lacks credit", () => {
    let stuck = false;
    return saying((batch) => {
      if (stuck) batch.frames = [];
      stuck ||= batch.blocked.length > 0;
    });
  }),
  defect(["delivers-after-cancel", "CAN-1", "cancel-signal"], "Hands over chunks after a cancel", () =>
    completing(
      (complete) =>
        (at, { signal, onChunk } = {}) =>
          new Promise((resolve, reject) => {
            signal?.addEventListener("abort", () => reject(signal.reason));
            complete(at, { onChunk }).then(resolve, reject);
          }),
    ),
  ),
  defect(["cancels-once", "CAN-2", "cancel-signal"], "Does not repeat a cancel", () => {
    const sent = new Set<number>();
    return saying((batch) => (batch.cancels = batch.cancels.filter((id) => sent.size < sent.add(id).size)));
  }),
  defect(["keeps-tools-running", "CAN-4", "tool-cancels"], "Does not pass a cancel on to the tool", () =>
    always(ChannelStream.prototype, "signal", () => new AbortController().signal),
  ),
  defect(["misnames-cancels", "CAN-5", "tool-cancels"], "Ends a cancelled call with INTERNAL", () =>
    framing((frame) => endsWith(frame, Code.CANCELLED) && ending(Code.INTERNAL)),
  ),
  defect(
    ["forgets-early-cancels", "CAN-6", "tool-cancels"],
    "Drops a cancel that is ahead of its open",
    () => {
      const opened = new Set<number>();
      return hearing((batch) => {
        const opening = batch.frames.filter(({ body }) => body.case === "open").map(({ channel }) => channel);
        batch.cancels = batch.cancels.filter((id) => opened.has(id) && !opening.includes(id));
        for (const id of opening) opened.add(id);
      });
    },
  ),
  defect(
    ["refuses-stray-cancels", "CAN-7", "unknown-input"],
    "Closes over a cancel of an id of its own",
    () => offendedBy(({ cancels }) => cancels.some((id) => id % 2 === 1)),
  ),
];

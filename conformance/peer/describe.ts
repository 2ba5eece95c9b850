import { type DescMessage, toJsonString } from "@bufbuild/protobuf";
import type { Batch, Frame } from "../../gen/towline/v1/batch_pb.js";
import { CompletionRequestSchema, CompletionResponseSchema } from "../../gen/towline/v1/completion_pb.js";
import { DiffsRequestSchema, DiffsResponseSchema } from "../../gen/towline/v1/diffs_pb.js";
import { DocumentRequestSchema, DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import { PipeRequestSchema, PipeResponseSchema } from "../../gen/towline/v1/pipe_pb.js";
import type { Status } from "../../gen/towline/v1/status_pb.js";
import { TaskRequestSchema, TaskResponseSchema } from "../../gen/towline/v1/task_pb.js";
import { ToolRequestSchema, ToolResponseSchema } from "../../gen/towline/v1/tool_pb.js";
import { codeName, decode } from "./wire.js";

/** What it takes to decode the batches of one direction of a session. */
export interface Direction {
  /** Its frames, by sequence number. */
  readonly frames: ReadonlyMap<number, Frame>;
  /** The kinds of the channels that this end opened, and that the other did, by id. */
  readonly opened: ReadonlyMap<number, string>;
  readonly accepted: ReadonlyMap<number, string>;
  readonly json: boolean;
}

/** By kind of channel: the opener's messages and the acceptor's. */
const SCHEMAS = new Map<string, readonly [DescMessage, DescMessage]>([
  ["document", [DocumentRequestSchema, DocumentResponseSchema]],
  ["completion", [CompletionRequestSchema, CompletionResponseSchema]],
  ["task", [TaskRequestSchema, TaskResponseSchema]],
  ["tool", [ToolRequestSchema, ToolResponseSchema]],
  ["diffs", [DiffsRequestSchema, DiffsResponseSchema]],
  ["pipe", [PipeRequestSchema, PipeResponseSchema]],
]);

const MAX_FRAMES = 12;

/** A batch on one line, with its signals first, since they take effect first. */
export function describeBatch(batch: Batch, direction: Direction): string {
  const numbers = (["ack", "ping", "pong", "sent", "choice"] as const).filter((name) => batch[name] > 0);
  const parts = [
    ...numbers.map((name) => `${name} ${batch[name]}`),
    ...batch.cancels.map((id) => `cancel ch${id}`),
    ...batch.blocked.map((id) => `blocked ch${id}`),
    ...batch.credits.map(({ channel, limitBytes }) => `credit ch${channel} ${limitBytes}`),
    ...(batch.draining ? ["draining"] : []),
    ...(batch.close ? [`close ${describeStatus(batch.close)}`] : []),
    ...batch.frames
      .slice(0, MAX_FRAMES)
      .map((frame) => `#${frame.sequence} ch${frame.channel} ${describeBody(frame, direction)}`),
    ...(batch.frames.length > MAX_FRAMES ? [`${batch.frames.length - MAX_FRAMES} more frames`] : []),
  ];
  return parts.join("; ") || "an empty batch";
}

function describeStatus(status: Status): string {
  return codeName(status) + (status.message ? ` ${JSON.stringify(status.message)}` : "");
}

function describeBody(frame: Frame, direction: Direction): string {
  const { body } = frame;
  switch (body.case) {
    case "open":
      return `open ${JSON.stringify(body.value.kind)}`;
    case "end":
      return `end ${describeStatus(body.value)}`;
    case "fragment":
      return `fragment of ${body.value.length} bytes`;
    case "message":
      return describeMessage(frame, body.value, direction);
    default:
      return body.case ?? "of no known type";
  }
}

/** Decodes the message that a frame completes, with the fragments before it. */
function describeMessage({ sequence, channel }: Frame, last: Uint8Array, direction: Direction): string {
  const parts = [last];
  for (
    let earlier = direction.frames.get(sequence - 1);
    earlier;
    earlier = direction.frames.get(earlier.sequence - 1)
  ) {
    if (earlier.channel === channel) {
      if (earlier.body.case !== "fragment") {
        break;
      }
      parts.push(earlier.body.value);
    }
  }
  const bytes = Buffer.concat(parts.reverse());
  const schemas = (kinds: Direction["opened"]) => SCHEMAS.get(kinds.get(channel) ?? "");
  const schema = schemas(direction.opened)?.[0] ?? schemas(direction.accepted)?.[1];
  if (!schema) {
    return `message of ${bytes.length} bytes`;
  }
  try {
    return toJsonString(schema, decode(schema, bytes, direction.json));
  } catch {
    return `message of ${bytes.length} bytes, which is no ${schema.name}`;
  }
}

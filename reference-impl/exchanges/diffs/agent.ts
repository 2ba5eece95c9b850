import {
  type DiffsRequest,
  DiffsRequestSchema,
  DiffsResponseSchema,
} from "../../../gen/towline/v1/diffs_pb.js";
import { TowlineError } from "../../session/errors.js";
import type { ErrorSink } from "../faults.js";
import { readMessage, sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import { checkWorkspace, fromMessage, type IdentifiedDiff } from "./diff.js";
import type { DiffLog } from "./log.js";

/** The server's end of a diffs channel. Diffs that have arrived together share one commit. */
export async function serveDiffs(
  stream: ChannelStream,
  log: Pick<DiffLog, "append">,
  principal: string,
  onError: ErrorSink,
): Promise<void> {
  const { channel } = stream;
  let workspace = "";
  const take = ({ body }: DiffsRequest, diffs: IdentifiedDiff[]): void => {
    if (body.case && (body.case === "workspace") !== (workspace === "")) {
      throw new TowlineError("invalid_argument", "a diffs channel names its workspace first, and once");
    }
    if (body.case === "diff") diffs.push(fromMessage(body.value));
    if (body.case !== "workspace") return;
    checkWorkspace(body.value);
    workspace = body.value;
  };
  const record = async (diffs: readonly IdentifiedDiff[]): Promise<void> => {
    if (diffs.length === 0) return;
    const versions = await log.append({ principal, workspace }, diffs).catch((error: unknown) => {
      onError(error);
      throw new TowlineError("unavailable", "the diff log cannot be written to just now");
    });
    for (const [i, { id }] of diffs.entries())
      sendMessage(channel, DiffsResponseSchema, { id, version: versions[i] });
    await stream.writable();
  };
  for (
    let first = await stream.receive(DiffsRequestSchema);
    first;
    first = await stream.receive(DiffsRequestSchema)
  ) {
    const diffs: IdentifiedDiff[] = [];
    try {
      for (
        let next: DiffsRequest | undefined = first;
        next;
        next = readMessage(channel, DiffsRequestSchema)
      ) {
        take(next, diffs);
      }
    } finally {
      await record(diffs);
    }
  }
}

import type { Frame } from "../../gen/towline/v1/batch_pb.js";
import type { Limits } from "../../gen/towline/v1/session_pb.js";
import { Violation } from "../watch.js";
import { OVERHEAD, weigh } from "./wire.js";

const MAX_KIND_BYTES = 128;
const MAX_STATUS_BYTES = 1024;

function expectAtMost(what: string, seen: number, limit: number): void {
  if (seen > limit) {
    throw new Violation("LIM-1", `${what} of at most ${limit}`, `${seen}`);
  }
}

/** Judges the frames of one batch, and all of the subject's that the peer has seen and not acknowledged. */
export function expectWithinLimits(
  limits: Limits,
  frames: readonly Frame[],
  unacknowledged: readonly Frame[],
): void {
  expectAtMost("a batch with a weight", weigh(frames), limits.maxBatchBytes);
  // A batch may be old, but its sender cannot have had an ack above the peer's present one.
  expectAtMost("unacknowledged frames with a weight", weigh(unacknowledged), limits.windowBytes);
  for (const frame of frames) {
    if (frame.body.case === "open") {
      expectAtMost("a kind with a length", weigh([frame]) - OVERHEAD, MAX_KIND_BYTES);
    } else if (frame.body.case === "end") {
      expectAtMost("a status message with a length", weigh([frame]) - OVERHEAD, MAX_STATUS_BYTES);
    }
  }
}

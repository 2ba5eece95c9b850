import { create } from "@bufbuild/protobuf";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { OpenRequestSchema, OpenResponseSchema } from "../../gen/towline/v1/session_pb.js";
import type { Hub, Sink } from "../carriers/hub.js";
import { listen, type Port, postBatch, receiveBytes } from "../carriers/port/port.js";
import { type HostOptions, hostSession } from "../server/host.js";
import { decode, encode } from "../session/codec.js";
import type { Timers } from "../session/terms.js";

const HOUR_MS = 3_600_000;

/** A busy worker is not a dead one, and a port loses nothing, so nothing here is worth a time-out. */
const PATIENT_TIMERS: Partial<Timers> = {
  resendMs: HOUR_MS,
  pingAfterMs: HOUR_MS,
  pingTimeoutMs: HOUR_MS,
  heartbeatMs: HOUR_MS,
  resumeWindowMs: 24 * HOUR_MS,
  unusedTimeoutMs: HOUR_MS,
};

/** Serves an agent to the editor on the other side of `port`: `self` in a Web Worker, or Node's `parentPort`. */
export function serveWorker(port: Port, options: HostOptions): void {
  const sink: Sink = { single: false, writable: true, send: (batch) => postBatch(port, batch), end() {} };
  let hub: Hub | undefined;
  receiveBytes(port, (bytes) => {
    if (hub) {
      hub.receive(1, decode(BatchSchema, bytes));
      return;
    }
    const settings = { limits: options.limits, timers: { ...PATIENT_TIMERS, ...options.timers } };
    const hosted = hostSession(options, settings, "editor", decode(OpenRequestSchema, bytes), () => {});
    hub = hosted.hub;
    port.postMessage(encode(OpenResponseSchema, create(OpenResponseSchema, hosted.reply)));
    hub.attach(1, sink, undefined);
  });
  listen(port, "close", () => hub?.close());
}

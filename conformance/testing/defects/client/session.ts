import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { OpenRequestSchema } from "../../../../gen/towline/v1/session_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { connect } from "../../../../reference-impl/client/index.js";
import { ChannelTable } from "../../../../reference-impl/session/channel-table.js";
import { ReceiveBuffer } from "../../../../reference-impl/session/receive-buffer.js";
import { Session } from "../../../../reference-impl/session/session.js";
import {
  around,
  defect,
  fetching,
  framing,
  hearing,
  misreading,
  mistaking,
  offendedBy,
  saying,
} from "./wrapping.js";

export const sessionDefects = [
  defect(["omits-version", "VER-1", "conversation"], "Lists no version in Open", () =>
    fetching(["poll"], (call) => {
      if (call.method === "Open") {
        call.body = toBinary(OpenRequestSchema, {
          ...fromBinary(OpenRequestSchema, call.body),
          versions: [],
        });
      }
      return call.send();
    }),
  ),
  defect(
    ["refuses-unknown-frames", "VER-3", "unknown-input"],
    "Closes over a frame that it does not know",
    () => offendedBy(({ frames }) => frames.some(({ body }) => body.case === undefined)),
  ),
  defect(["changes-repeats", "SES-4", "resending"], "Words a status anew each time that it sends it", () => {
    const tries = new Map<number, number>();
    return framing(({ sequence, body }) => {
      tries.set(sequence, (tries.get(sequence) ?? 0) + 1);
      const message = `try ${tries.get(sequence)}`;
      return body.case === "end" && { body: { ...body, value: { ...body.value, message } } };
    });
  }),
  defect(
    ["takes-early-frames", "SES-5", "sequence"],
    "Lets frames take effect in the order of arrival",
    () => {
      const places = new Map<number, number>();
      return hearing(({ frames }) => {
        for (const frame of frames) {
          places.set(frame.sequence, places.get(frame.sequence) ?? places.size + 1);
          frame.sequence = places.get(frame.sequence) ?? 0;
        }
      });
    },
  ),
  defect(["takes-repeats", "SES-6", "sequence"], "Takes a repeat again if a new frame follows it", () =>
    hearing(({ frames: [first, second] }, { received }) => {
      if (first && second && first.sequence <= received && second.sequence > received) {
        first.sequence = second.sequence;
      }
    }),
  ),
  defect(["never-acknowledges", "SES-8", "unknown-input"], "Acknowledges nothing", () =>
    around(ReceiveBuffer.prototype, "takeAck", (take) => () => take() * 0),
  ),
  defect(
    ["acknowledges-gaps", "SES-10", "sequence"],
    "Acknowledges the highest frame that it has seen",
    () => {
      let highest = 0;
      hearing(({ frames }) => (highest = Math.max(highest, ...frames.map(({ sequence }) => sequence))));
      return around(ReceiveBuffer.prototype, "takeAck", (take) => () => Math.max(take(), highest));
    },
  ),
  defect(["tires-of-resending", "SES-11", "resending"], "Sends a frame twice at most", () => {
    const sent: number[] = [];
    return saying((batch) => {
      batch.frames = batch.frames.filter(({ sequence }) => sent.filter((one) => one === sequence).length < 2);
      sent.push(...batch.frames.map(({ sequence }) => sequence));
    });
  }),
  defect(
    ["defers-signals", "SES-14", "signals-first"],
    "Skips the ack of a batch that has an early frame",
    () =>
      hearing((batch, { received }) => {
        if (batch.frames.some(({ sequence }) => sequence > received + batch.frames.length)) batch.ack = 0;
      }),
  ),
  defect(["refuses-old-acks", "SES-15", "unknown-input"], "Closes over an outdated ack", () =>
    offendedBy(({ ack }, { acked }) => ack > 0 && ack < acked),
  ),
  defect(
    ["ends-with-connection", "SES-16", "reattachment"],
    "Closes the session when its stream ends",
    () => ({
      async connect(url, options) {
        const client = await connect(url, {
          ...options,
          onState: ({ status }) => status === "reconnecting" && void client.close(),
        });
        return client;
      },
    }),
  ),
  defect(
    ["reads-past-close", "SES-20", "closed-session"],
    "Takes the frames of a batch that holds close",
    () =>
      hearing((batch) => {
        if (batch.frames.length > 0) batch.close = undefined;
      }),
  ),
  defect(["forgives-false-acks", "SES-23", "protocol-errors"], "Carries on after an impossible ack", () =>
    hearing((batch, { sent }) => (batch.ack = Math.min(batch.ack, sent))),
  ),
  defect(["overfills-window", "LIM-1", "long-message"], "Goes by its own window and batch size", () =>
    misreading(["poll"], ({ limits }) =>
      Object.assign(limits ?? {}, { maxBatchBytes: 1e6, windowBytes: 1e6 }),
    ),
  ),
  defect(
    ["weighs-only-bytes", "LIM-1", "small-frames"],
    "Counts only its frames' contents against the window",
    () => {
      const stated = new WeakMap<Session, number>();
      return around(Session.prototype, "pollBatch", (poll, session) => (...args) => {
        const { limits } = session.terms;
        if (!stated.has(session)) stated.set(session, limits.windowBytes);
        Object.assign(limits, {
          windowBytes: Number(stated.get(session)) + 32 * (session.sent - session.acked),
        });
        return poll(...args);
      });
    },
  ),
  defect(["opens-too-many", "LIM-1", "own-limits"], "Goes by its own max_channels", () =>
    around(ChannelTable.prototype, "open", (open, { terms }) => (...args) => {
      Object.assign(terms.limits, { maxChannels: 1000 });
      return open(...args);
    }),
  ),
  defect(["takes-any-length", "LIM-4", "message-limit"], "Takes a message over max_message_bytes", () =>
    misreading(["poll"], ({ limits }) => Object.assign(limits ?? {}, { maxMessageBytes: 1e6 })),
  ),
  defect(["refuses-large-bodies", "LIM-5", "large-batch"], "Refuses bodies well below the limit", () =>
    misreading(["poll"], ({ limits }) => Object.assign(limits ?? {}, { maxBatchBytes: 2048 })),
  ),
  defect(["trusts-missing-codes", "LIM-7", "unknown-codes"], "Takes an end without a code as OK", () =>
    mistaking(Code.UNSPECIFIED, Code.OK),
  ),
];

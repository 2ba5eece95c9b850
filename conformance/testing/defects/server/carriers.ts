import type { Writable } from "node:stream";
import { Carrier } from "../../../../gen/towline/v1/session_pb.js";
import { Hub, type Sink } from "../../../../reference-impl/carriers/hub.js";
import { TowlineError } from "../../../../reference-impl/server/index.js";
import { Channel } from "../../../../reference-impl/session/channel.js";
import type { Terms } from "../../../../reference-impl/session/terms.js";
import { around, hearing } from "../patches.js";
import { attaching, defect, downward, latestSession, opening, replying, serving } from "./wrapping.js";

function refuse(response: Writable & { statusCode: number }, status: number): true {
  response.statusCode = status;
  response.end();
  return true;
}

export const carrierDefects = [
  defect(["omits-poll", "CAR-1", "open"], "Does not offer poll", () =>
    opening({ reply: (reply) => (reply.carriers = reply.carriers.filter((one) => one !== Carrier.POLL)) }),
  ),
  defect(["refuses-json", "CAR-2", "protocols"], "Serves unary calls in binary alone", () =>
    serving(
      (_, { headers }, response) => headers["content-type"] === "application/json" && refuse(response, 415),
    ),
  ),
  defect(["gives-bare-errors", "CAR-3", "malformed-batch"], "Fails a malformed request with no code", () =>
    serving((_, __, response) => {
      const body: Writable = response;
      const end = body.end.bind(body);
      // As many bytes, since the length has been announced.
      const blank = (text: string | Uint8Array) =>
        end(response.statusCode === 400 ? " ".repeat(Buffer.byteLength(text)) : text);
      Object.assign(response, { end: blank });
    }),
  ),
  defect(
    ["needs-attachments", "CAR-7", "attachments"],
    "Drops the frames of an attachment that it does not know",
    () => {
      const known = new Set<number>();
      attaching((attachment) => void known.add(attachment));
      return around(
        Hub.prototype,
        "append",
        (append) => (attachment, batch) =>
          append(attachment, known.has(attachment) ? batch : { ...batch, frames: [] }),
      );
    },
  ),
  defect(["omits-sent", "CAR-8", "attachments"], "Sends a pong without sent", () =>
    downward(() => ({ sent: 0 })),
  ),
  defect(["follows-any-choice", "CAR-9", "attachments"], "Takes the latest choice for the highest", () => {
    let choices = 0;
    return attaching((_, __, batch) => void (batch?.choice && Object.assign(batch, { choice: ++choices })));
  }),
  defect(
    ["ends-with-any-attachment", "CAR-11", "other-attachment"],
    "Drops the session when any Poll is cut",
    () => {
      const drop = latestSession();
      return serving(
        (_, __, response) => void (response as Writable).on("close", () => response.writableEnded || drop()),
      );
    },
  ),
  defect(
    ["keeps-four-attachments", "CAR-12", "eight-attachments"],
    "Forgets attachments past the fourth between polls",
    () =>
      around(
        Hub.prototype,
        "append",
        (append) => (attachment, batch) => append(attachment > 4 ? 1000 : attachment, batch),
      ),
  ),
  defect(
    ["spoilt-by-switch", "DOC-3", "fallback-equivalence"],
    "Finds no mirror for a request that follows a change of carrier",
    () => {
      const switched = new WeakSet<Terms>();
      around(Hub.prototype, "receive", (receive, { session }) => (attachment, batch) => {
        if (attachment > 1) switched.add(session.terms);
        receive(attachment, batch);
      });
      around(Channel.prototype, "read", (read, channel) => () => {
        const lost =
          channel.kind === "completion" && switched.has(channel.owner.terms) && channel.inflow.count > 0;
        if (lost) channel.end(new TowlineError("stale", "no such document"));
        return read();
      });
      return { carriers: ["sse", "poll"] };
    },
  ),
  defect(["refuses-grpc", "DUP-1", "duplex-protocols"], "Serves Duplex in the Connect protocol alone", () =>
    serving((_, { headers }, response) => headers["content-type"]?.includes("grpc") && refuse(response, 415)),
  ),
  defect(
    ["acknowledges-late", "APP-1", "attachments"],
    "Answers Append with the ack from before its frames",
    () => replying(({ ack }, { frames }) => ({ ack: ack - frames.length })),
  ),
  defect(["pongs-in-replies", "APP-2", "attachments"], "Answers a ping in the reply to Append", () =>
    replying((_, { ping }) => ({ pong: ping })),
  ),
  defect(["omits-padding", "SSE-1", "event-stream"], "Writes base64 without its padding", () =>
    serving((method, _, response) => {
      const body: Writable = response;
      const write = body.write.bind(body);
      if (method === "Events")
        Object.assign(response, { write: (text: string) => write(String(text).replaceAll("=", "")) });
    }),
  ),
  defect(["holds-for-ever", "POL-2", "attachments"], "Holds a Poll past poll_hold_ms", () =>
    hearing((_, { terms }) => Object.assign(terms.timers, { pollHoldMs: 600_000 })),
  ),
  defect(["keeps-old-polls", "POL-4", "second-poll"], "Keeps serving the older of two Poll calls", () => {
    let held: Sink | undefined;
    around(Hub.prototype, "detach", (detach) => (attachment, sink) => {
      if (sink === held) held = undefined;
      detach(attachment, sink);
    });
    return attaching((attachment, sink, batch, hub) => {
      held ??= sink;
      if (held === sink) return false;
      if (batch) hub.receive(attachment, batch);
      setTimeout(() => sink.end(), 200);
      return true;
    });
  }),
];

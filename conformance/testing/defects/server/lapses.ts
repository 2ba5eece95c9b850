import { CompletionRequestSchema, Priority } from "../../../../gen/towline/v1/completion_pb.js";
import { DiffsRequestSchema } from "../../../../gen/towline/v1/diffs_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { Sessions } from "../../../../reference-impl/server/sessions.js";
import { Session } from "../../../../reference-impl/session/session.js";
import { batchOf } from "../../../peer/wire.js";
import { around, reading } from "../patches.js";
import { defect, downward, opening, type ServerDefect, serving } from "./wrapping.js";

/** Subjects that break one SHOULD. */
export const serverLapses: readonly ServerDefect[] = [
  defect(["delays-acks", "LIM-6", "timers"], "States an ack delay as long as its resend timer", () =>
    opening({ reply: ({ timers }) => timers && Object.assign(timers, { ackDelayMs: timers.resendMs }) }),
  ),
  defect(
    ["gives-no-reason", "SES-21", "close-reason"],
    "Tells the request that ended a session only that it is lost",
    () =>
      around(Session.prototype, "closeBatch", () => () => batchOf({ close: { code: Code.SESSION_LOST } })),
  ),
  defect(
    ["polls-repair-nothing", "POL-3", "poll-repairs"],
    "Sends a lost frame again only on its timer",
    () => around(Session.prototype, "handleLoss", () => () => {}),
  ),
  defect(
    ["stays-half-open", "DUP-3", "duplex-end"],
    "Keeps a stream open after the client's half has ended",
    () =>
      serving((method, request) => {
        const emit: (event: string, ...args: unknown[]) => boolean = request.emit.bind(request);
        if (method === "Duplex")
          Object.assign(request, {
            emit: (event: string, ...args: unknown[]) => event !== "end" && emit(event, ...args),
          });
      }),
  ),
  defect(["invites-buffering", "SSE-2", "event-headers"], "Sends an event stream with its type alone", () =>
    serving((method, _, response) => {
      const writeHead: (status: number, headers: Record<string, string>) => unknown =
        response.writeHead.bind(response);
      if (method === "Events")
        Object.assign(response, { writeHead: () => writeHead(200, { "content-type": "text/event-stream" }) });
    }),
  ),
  defect(["ignores-priorities", "CMP-8", "priorities"], "Starts work in the order of arrival", () =>
    reading("completion", CompletionRequestSchema, (request) => (request.priority = Priority.INTERACTIVE)),
  ),
  defect(["takes-any-hunks", "DIF-8", "bad-hunks"], "Does not look at hunks", () =>
    reading(
      "diffs",
      DiffsRequestSchema,
      ({ body }) => body.case === "diff" && Object.assign(body.value, { hunks: "" }),
    ),
  ),
  defect(["drains-in-silence", "DRN-1", "draining"], "Does not say that it is draining", () =>
    downward(() => ({ draining: false })),
  ),
  defect(["opens-while-draining", "DRN-2", "draining"], "Opens sessions while it drains", () =>
    around(Sessions.prototype, "open", (open, sessions) => (...args) => {
      sessions.accepting = true;
      return open(...args);
    }),
  ),
];

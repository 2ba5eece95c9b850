import { connect } from "../../../../reference-impl/client/index.js";
import { Outflow } from "../../../../reference-impl/session/outflow.js";
import { HOUR_MS } from "./carriers.js";
import { around, completing, defect, fetching, misreading, offendedBy, requesting } from "./wrapping.js";

/** Subjects that break one SHOULD, and so earn a warning. */
export const clientLapses = [
  defect(["prefers-poll", "CAR-13", "carrier-choice"], "Stays on poll where sse works", () => ({
    carriers: ["sse", "poll"],
    connect: (url, options) => connect(url, { ...options, carriers: ["poll"] }),
  })),
  defect(["pings-late", "LIV-2", "pings"], "Pings only as its heartbeat", () =>
    misreading(["sse"], ({ timers }) => Object.assign(timers ?? {}, { pingAfterMs: HOUR_MS })),
  ),
  defect(["trusts-pongs", "LIV-4", "stall"], "Stays on a downlink that only answers pings", () =>
    misreading(["sse"], ({ timers }) => Object.assign(timers ?? {}, { pingTimeoutMs: HOUR_MS })),
  ),
  defect(["gives-up-on-401", "SEC-5", "token-refusal"], "Makes no request after one is refused", () => {
    let refused = false;
    return fetching(["sse"], async (call) => {
      const reply = await (refused ? new Promise<never>(() => {}) : call.send());
      refused ||= reply.status === 401;
      return reply;
    });
  }),
  defect(["leaves-unannounced", "SES-19", "goodbye"], "Sends no close when it is done", () =>
    requesting("poll", ({ batch }) => {
      if (batch) batch.close = undefined;
    }),
  ),
  defect(["sends-whole-messages", "CHN-11", "frame-size"], "Does not split a long message", () =>
    around(Outflow.prototype, "take", (take) => (room) => {
      const body = take(room);
      if (body.case !== "fragment") return body;
      const parts = [body.value];
      for (let next = take(room); next.case === "fragment" || next.case === "message"; next = take(room)) {
        parts.push(next.value);
        if (next.case === "message") break;
      }
      return { case: "message", value: Buffer.concat(parts) };
    }),
  ),
  defect(["complains-of-staleness", "ANC-5", "quiet-discard"], "Reports a stale result as an error", () =>
    completing(
      (complete) =>
        async (...args) =>
          (await complete(...args)) ?? Promise.reject(new Error("stale")),
    ),
  ),
  defect(
    ["keeps-old-requests", "CMP-15", "superseding"],
    "Holds a request until the one before is over",
    () =>
      completing((complete) => {
        let latest: ReturnType<typeof complete> = Promise.resolve(undefined);
        return (...args) => (latest = latest.then(() => complete(...args)));
      }),
  ),
  defect(["flees-draining", "DRN-5", "draining"], "Closes a session as soon as it drains", () =>
    offendedBy(({ draining }) => draining),
  ),
];

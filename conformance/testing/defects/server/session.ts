import type { Writable } from "node:stream";
import { MessageEncoding } from "../../../../gen/towline/v1/session_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { Hub, LOST_SESSION } from "../../../../reference-impl/carriers/hub.js";
import { TowlineError } from "../../../../reference-impl/server/index.js";
import { Sessions } from "../../../../reference-impl/server/sessions.js";
import { around, hearing } from "../patches.js";
import { defect, inCore, latestSession, lose, never, opening, serving, withOptions } from "./wrapping.js";

/** Goes by other limits than it states. */
function statingOnly(own: Record<string, number>) {
  return hearing((_, { terms }) => Object.assign(terms.limits, own));
}

export const sessionDefects = [
  defect(["omits-kinds", "SES-1", "open"], "Lists no kinds in its reply to Open", () =>
    opening({ reply: (reply) => (reply.kinds = []) }),
  ),
  defect(["ignores-wishes", "SES-2", "open"], "States its own limits, whatever the client asks", () =>
    opening({ request: (request) => (request.limits = undefined) }),
  ),
  defect(
    ["ignores-encoding", "SES-3", "message-forms"],
    "Uses binary messages where JSON was asked for",
    () => opening({ request: (request) => (request.messageEncoding = MessageEncoding.BINARY) }),
  ),
  defect(["takes-any-version", "VER-2", "open"], "Opens a session with no version in common", () =>
    opening({ request: ({ versions }) => versions.push(1) }),
  ),
  inCore("refuses-unknown-frames"),
  inCore("changes-repeats"),
  inCore("takes-early-frames"),
  inCore("takes-repeats"),
  inCore("never-acknowledges"),
  inCore("acknowledges-gaps"),
  inCore("tires-of-resending"),
  inCore("defers-signals"),
  inCore("refuses-old-acks"),
  defect(["ends-with-connection", "SES-16", "reconnect"], "Drops the session when a connection ends", () =>
    around(Hub.prototype, "detach", (detach, hub) => (...args) => {
      detach(...args);
      lose(hub);
    }),
  ),
  defect(["forgets-early", "SES-17", "resume-window"], "Keeps a session for a quarter of its window", () =>
    around(Hub.prototype, "receive", (receive, hub) => (...args) => {
      receive(...args);
      setTimeout(lose, hub.session.terms.timers.resumeWindowMs / 4, hub);
    }),
  ),
  defect(
    ["fails-lost-sessions", "SES-18", "credentials"],
    "Answers for an unknown session with an HTTP error",
    () =>
      around(LOST_SESSION, "append", () => () => {
        throw new TowlineError("not_found", "no such session");
      }),
  ),
  defect(
    ["works-past-close", "SES-20", "closed-session"],
    "Does not tell a producer that its session is over",
    () =>
      withOptions(({ complete }) => ({
        complete: ({ document, offset }) => complete({ document, offset, signal: never() }),
      })),
  ),
  inCore("forgives-false-acks"),

  defect(["overfills-window", "LIM-1", "keeps-limits"], "Goes by its own window", () =>
    statingOnly({ windowBytes: 1e6 }),
  ),
  inCore("weighs-only-bytes"),
  inCore("opens-too-many", "tool-limit"),
  defect(["takes-any-length", "LIM-4", "message-limit"], "Takes a message over max_message_bytes", () =>
    statingOnly({ maxMessageBytes: 1e6 }),
  ),
  defect(["takes-any-count", "LIM-4", "message-limit"], "Takes more channels than max_channels", () =>
    statingOnly({ maxChannels: 1000 }),
  ),
  defect(
    ["refuses-large-bodies", "LIM-5", "malformed-batch"],
    "Refuses bodies well below the limit that it states",
    () => {
      opening({ reply: ({ limits }) => Object.assign(limits ?? {}, { maxBatchBytes: 2 ** 16 }) });
      return withOptions(() => ({ limits: { maxBatchBytes: 2048 } }));
    },
  ),
  defect(["ignores-odd-closes", "LIM-7", "closing"], "Ignores a close whose code it does not know", () =>
    hearing((batch) => {
      if (batch.close && !(batch.close.code in Code)) batch.close = undefined;
    }),
  ),

  defect(["takes-any-token", "SEC-1", "credentials"], "Lets in a request without a token", () =>
    withOptions(() => ({ authenticate: () => "owner" })),
  ),
  defect(["skips-secrets", "SEC-3", "credentials"], "Finds a session by its id alone", () => {
    const secrets = new Map<string | undefined, Uint8Array | undefined>();
    opening({ reply: ({ key }) => secrets.set(key?.id, key?.secret) });
    return around(
      Sessions.prototype,
      "find",
      (find) => (principal, key) =>
        find(principal, key && { ...key, secret: secrets.get(key.id) ?? key.secret }),
    );
  }),
  defect(["skips-principals", "SEC-3", "principals"], "Lets any principal use a session", () =>
    around(Sessions.prototype, "find", (find) => (_, key) => find("owner", key)),
  ),
  defect(
    ["expires-with-token", "SEC-4", "token-expiry"],
    "Drops the session when its token has expired",
    () => {
      const drop = latestSession();
      return serving(
        (_, __, response) =>
          void (response as Writable).on("finish", () => response.statusCode === 401 && drop()),
      );
    },
  ),
  defect(["has-short-secrets", "SEC-6", "open"], "Makes secrets of eight bytes", () =>
    opening({ reply: ({ key }) => key && Object.assign(key, { secret: key.secret.subarray(0, 8) }) }),
  ),
  defect(["links-with-token", "SEC-7", "reply-urls"], "Puts the token in a Content-Location header", () =>
    serving(
      (method, { headers }, response) =>
        void response.setHeader("content-location", `${method}?token=${headers.authorization?.slice(7)}`),
    ),
  ),
];

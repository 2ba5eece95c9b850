import { mediaType } from "../carriers/http/refusal.js";
import type { ErrorCode } from "../session/errors.js";
import { type Check, ms, pass, warn } from "./check.js";
import type { Exercise } from "./exercise.js";
import type { Observed } from "./observer.js";
import type { Code } from "./remedies.js";

const HIGH_LATENCY_MS = 150;
const STALL_MS = 1000;
const MIN_AGE_LIMIT_MS = 500;
/** A call that was given up after this long had hung. */
const HUNG_MS = 2000;
/** How much later one upload has to start than another for finishing first to count as overtaking. */
const OVERTAKE_MS = 25;
/** An upload that needs a new connection is overtaken on any path, so a few do not count. */
const MAX_NATURAL_OVERTAKES = 3;

/** Everything that was seen while the carriers were exercised. */
export interface Evidence {
  readonly exercises: readonly Exercise[];
  readonly calls: readonly Observed[];
}

function errorWith({ errors }: Exercise, code: ErrorCode): string | undefined {
  return [...errors].find((error) => error.code === code)?.message;
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

/** Whether plain requests hang too. If so, a silent stream is a dead connection and not a buffered one. */
function requestsHang({ exercises, calls }: Evidence): boolean {
  return (
    exercises.some((seen) => seen.carrier === "poll" && errorWith(seen, "no_answer")) ||
    calls.some(
      ({ method, status, startedAt, abortedAt = 0 }) =>
        method === "Append" && !status && abortedAt - startedAt > HUNG_MS,
    )
  );
}

/** Whether one carrier works and, if not, why. `http2` is the code of the check on HTTP/2 itself. */
export function carrierCheck(seen: Exercise, evidence: Evidence, http2: Code | undefined): Check {
  const { carrier, exchanges, roundTrips, errors } = seen;
  const silent = errorWith(seen, "no_answer") && !requestsHang(evidence);
  if (exchanges > 0 && roundTrips.length > 0 && !silent) {
    const roundTripMs = median(roundTrips);
    return pass(carrier, `works, with a round trip of ${ms(roundTripMs)}`, { data: { roundTripMs } });
  }
  if (carrier === "duplex" && (http2 === "no_http2" || http2 === "http2_stalls")) {
    return warn(carrier, http2, errorWith(seen, "no_http2") ?? "needs HTTP/2, which the path does not carry");
  }
  if (silent) {
    const sse = evidence.exercises.find((other) => other.carrier === "sse");
    if (carrier === "duplex" && sse && sse.exchanges > 0 && !errorWith(sse, "no_answer")) {
      return warn(carrier, "upload_buffering", "gets no answer, as the path holds a request until it ends");
    }
    const when = exchanges > 0 ? "after its first part" : "as it is written";
    return warn(carrier, "buffering", `the path holds the reply back, and does not pass it on ${when}`);
  }
  const [error] = errors;
  return warn(carrier, error?.code ?? "no_answer", error?.message ?? "no exchange was finished");
}

type Finder = (evidence: Evidence) => string | false | undefined;

function withStatus(...statuses: number[]): Finder {
  return ({ calls }) => {
    const hits = calls.filter(({ status = 0 }) => statuses.includes(status));
    return (
      hits.length > 0 &&
      `${hits.length} of ${calls.length} requests were answered with HTTP ${hits[0]?.status}`
    );
  };
}

function withError(code: ErrorCode): Finder {
  return ({ exercises }) => exercises.map((seen) => errorWith(seen, code)).find(Boolean);
}

function withReply(
  message: string,
  matches: (call: Required<Pick<Observed, "method" | "status" | "header">>) => unknown,
): Finder {
  return ({ calls }) =>
    calls.some(({ method, status, header }) => status && header && matches({ method, status, header })) &&
    message;
}

const isStream = (method: string): boolean => method === "Events" || method === "Duplex";

/** What costs time, though Towline gets around it. */
const HINDRANCES: Partial<Record<Code, Finder>> = {
  resets({ calls, exercises }) {
    // A path without HTTP/2 may say so with a reset.
    const duplexWorks = exercises.some(({ carrier, exchanges }) => carrier === "duplex" && exchanges > 0);
    const broken = calls.filter(({ method, brokeAt }) => brokeAt && (duplexWorks || method !== "Duplex"));
    const streams = exercises.flatMap(({ lives }) => lives).length;
    const count = Math.max(broken.length, streams);
    return count > 0 && `${count} of ${calls.length} requests and streams were broken off`;
  },
  age_limit({ exercises }) {
    const regular = exercises.find(
      ({ lives }) =>
        lives.length > 1 &&
        Math.min(...lives) > MIN_AGE_LIMIT_MS &&
        Math.max(...lives) < 1.5 * Math.min(...lives),
    );
    return (
      regular && `${regular.carrier} streams are ended after about ${ms(median(regular.lives))}, however busy`
    );
  },
  black_hole: (evidence) =>
    requestsHang(evidence) && "connections stop passing data, with no reset, while new ones work",
  stalls({ exercises }) {
    const stalled = exercises.find(
      ({ roundTrips }) => Math.max(...roundTrips) > median(roundTrips) + STALL_MS,
    );
    return stalled && `traffic paused for ${ms(Math.max(...stalled.roundTrips))}, and then went on`;
  },
  high_latency({ exercises }) {
    const least = Math.min(...exercises.flatMap(({ roundTrips }) => roundTrips));
    return least > HIGH_LATENCY_MS && least < Infinity && `no round trip took less than ${ms(least)}`;
  },
  truncation: (evidence) =>
    withError("truncated")(evidence) ??
    (evidence.calls.some(({ method, status, brokeAt }) => status === 200 && brokeAt && !isStream(method)) &&
      "replies break off half-way"),
  block_pages: withError("intercepted"),
  rate_limit: withStatus(429),
  gateway_errors: withStatus(502, 503, 504),
  token_refusals: withStatus(401),
};

/** What the path does that costs next to nothing. */
const HABITS: Partial<Record<Code, Finder>> = {
  http2_goaway: withError("connection_retired"),
  compression: withReply("replies are compressed on the way", ({ header }) => header("content-encoding")),
  cookies: withReply("a gateway sets cookies, which are sent back", ({ header }) => header("set-cookie")),
  redirect: withReply("requests are redirected to another path", ({ header }) => {
    const location = header("location");
    return location && !header("set-cookie") && location.includes("/towline.v1.");
  }),
  rechunking: withReply(
    "replies come in pieces, with no length",
    ({ method, status, header }) =>
      status === 200 && !isStream(method) && !header("content-length") && !header("content-encoding"),
  ),
  rewritten_headers: withReply("headers are changed on the way", ({ method, status, header }) => {
    const respelled = !header("content-type")?.startsWith(mediaType(header("content-type")));
    return (
      status === 200 && (header("via") || respelled || (method === "Events" && !header("cache-control")))
    );
  }),
  repeats: ({ exercises }) =>
    exercises.some(({ repeats }) => repeats > 0) && "some requests reach the server twice",
  reordering({ calls }) {
    const uploads = calls.filter(
      ({ method, status, endedAt }) => method === "Append" && status === 200 && endedAt,
    );
    const overtakes = (later: Observed, earlier: Observed): boolean =>
      later.startedAt > earlier.startedAt + OVERTAKE_MS && (later.endedAt ?? 0) < (earlier.endedAt ?? 0);
    const { length } = uploads.filter((earlier) => uploads.some((later) => overtakes(later, earlier)));
    return (
      length > MAX_NATURAL_OVERTAKES && `${length} of ${uploads.length} uploads were overtaken by later ones`
    );
  },
};

export function pathChecks(evidence: Evidence): Check[] {
  const found = (finders: typeof HABITS, check: (code: Code, message: string) => Check): Check[] =>
    Object.entries(finders).flatMap(([code, find]) => {
      const message = find(evidence);
      return message ? [check(code as Code, message)] : [];
    });
  const checks = [
    ...found(HINDRANCES, (code, message) => warn("path", code, message)),
    ...found(HABITS, (code, message) => pass("path", message, { code })),
  ];
  return checks.length > 0 ? checks : [pass("path", "no block page, reset, stall or rewriting was seen")];
}

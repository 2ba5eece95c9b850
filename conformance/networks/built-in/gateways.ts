import { STATUS_CODES } from "node:http";
import type { Trait } from "../network.js";
import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS, POLL_ONLY } from "../pieces/define-network.js";
import { holdWholeReply, when } from "../pieces/hooks.js";
import { type Fields, type Hook, page } from "../pieces/http-message.js";
import { http1Path, httpPath } from "../pieces/paths.js";
import { occasionally, TIMED_OUT, within } from "../pieces/schedules.js";

const UPLOAD_LIMIT_BYTES = 32 * 1024;
const HOLD_LIMIT_MS = 1000;
/** Longer than the Retry-After below, so that a client which obeys it is not refused twice running. */
const QUIET_MS = 2000;
const RETRY_AFTER = { "retry-after": "1" };
const CHALLENGE = { "www-authenticate": 'Bearer error="invalid_token"' };
const COOKIE = "gateway=admitted";
const MOVED_PREFIX = "/moved";
const BASE_PREFIX = "/gateway/team-1";

const errorPage = (status: number, headers?: Fields) => page(status, STATUS_CODES[status] ?? "", headers);

function refusingNowAndThen(name: string, trait: Trait, status: number, headers: Fields = {}) {
  const detail = headers === RETRY_AFTER ? " and Retry-After: 1" : "";
  return defineNetwork({
    name,
    description: `HTTP/1.1 only; now and then answers a request itself, with ${status}${detail}`,
    carriers: HTTP1_CARRIERS,
    trait,
    build: (site) =>
      http1Path(
        site,
        when(occasionally(site, QUIET_MS), async () => errorPage(status, headers)),
      ),
  });
}

function limitingHolds(status: number) {
  return defineNetwork({
    name: `hold-limit-${status}`,
    description: `Holds each reply until it ends, and answers ${status} if that takes more than 1 s`,
    carriers: POLL_ONLY,
    trait: "hold_limit",
    build: (site) =>
      httpPath(site, {
        async hook(request, forward) {
          const reply = await within(HOLD_LIMIT_MS, holdWholeReply(request, forward));
          site.faultCount += Number(reply === TIMED_OUT);
          return reply === TIMED_OUT ? errorPage(status) : reply;
        },
      }),
  });
}

/** Serves the upstream under `prefix`, and leaves any other path to `otherwise`. */
function mountedAt(prefix: string, otherwise: Hook): Hook {
  return (request, forward) =>
    request.path.startsWith(`${prefix}/`)
      ? forward({ ...request, path: request.path.slice(prefix.length) })
      : otherwise(request, forward);
}

const requireCookie: Hook = async (request, forward) =>
  String(request.headers.cookie).split(/; */).includes(COOKIE)
    ? forward(request)
    : errorPage(307, { location: request.path, "set-cookie": `${COOKIE}; Path=/; HttpOnly` });

export const gatewayNetworks = [
  defineNetwork({
    name: "upload-limit",
    description: "HTTP/1.1 only; answers 413 to a request body of more than 32 KiB",
    carriers: HTTP1_CARRIERS,
    trait: "upload_limit",
    build: (site) =>
      http1Path(site, async (request, forward) => {
        const body: Buffer[] = [];
        let size = 0;
        // It reads to the end even past the limit, or the client might get a reset in place of the 413.
        for await (const chunk of request.body) {
          size += chunk.length;
          if (size <= UPLOAD_LIMIT_BYTES) {
            body.push(chunk);
          }
        }
        site.faultCount += Number(size > UPLOAD_LIMIT_BYTES);
        return size > UPLOAD_LIMIT_BYTES ? errorPage(413) : forward({ ...request, body });
      }),
  }),
  refusingNowAndThen("rate-limit", "rate_limit", 429, RETRY_AFTER),
  refusingNowAndThen("unavailable", "gateway_errors", 503, RETRY_AFTER),
  refusingNowAndThen("bad-gateway", "gateway_errors", 502),
  limitingHolds(502),
  limitingHolds(504),
  defineNetwork({
    name: "cookie-gate",
    description: "Redirects a request to itself with 307 and a cookie, until the client sends that cookie",
    carriers: EVERY_CARRIER,
    trait: "cookies",
    build: (site) => httpPath(site, { hook: requireCookie }),
  }),
  defineNetwork({
    name: "redirect",
    description: `Redirects every request with 307 to the same path under ${MOVED_PREFIX}`,
    carriers: EVERY_CARRIER,
    trait: "redirect",
    build: (site) =>
      httpPath(site, {
        hook: mountedAt(MOVED_PREFIX, async ({ path }) => errorPage(307, { location: MOVED_PREFIX + path })),
      }),
  }),
  defineNetwork({
    name: "base-path",
    description: `Serves the upstream under ${BASE_PREFIX}, and answers 404 elsewhere`,
    carriers: EVERY_CARRIER,
    trait: "base_path",
    async build(site) {
      const { url } = await httpPath(site, { hook: mountedAt(BASE_PREFIX, async () => errorPage(404)) });
      return { url: site.urlAt(new URL(url).origin + BASE_PREFIX) };
    },
  }),
  refusingNowAndThen("token-expiry", "token_refusals", 401, CHALLENGE),
  defineNetwork({
    name: "token-revoked",
    description: "Answers every request with 401",
    failure: "unauthenticated",
    build: (site) => httpPath(site, { hook: async () => errorPage(401, CHALLENGE) }),
  }),
];

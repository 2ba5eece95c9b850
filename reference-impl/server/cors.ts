import { type NodeRequest, type NodeResponse, startReply } from "../carriers/http/reply.js";
import { TowlineError } from "../session/errors.js";

/** Lets the pages of listed origins call the server, and refuses all others. Returns true if it answered a preflight. */
export function admitOrigin(
  request: NodeRequest,
  response: NodeResponse,
  origins: readonly string[],
): boolean {
  const { origin } = request.headers;
  if (origin === undefined) return false;
  if (!origins.includes(origin)) {
    throw new TowlineError(
      "permission_denied",
      "the server does not list this page's origin among those it serves",
    );
  }
  response.setHeader("access-control-allow-origin", origin);
  response.setHeader("access-control-expose-headers", "retry-after");
  response.setHeader("vary", "origin");
  if (request.method !== "OPTIONS") return false;
  startReply(response, 204, {
    "access-control-allow-methods": "POST",
    "access-control-allow-headers": request.headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "7200",
  }).end();
  return true;
}

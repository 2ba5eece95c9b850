import { type NodeRequest, type NodeResponse, startReply } from "../carriers/http/reply.js";

/** Answers `/healthz` and `/readyz` under any prefix, without a token. Returns whether the request was for either. */
export function serveHealth(request: NodeRequest, response: NodeResponse, ready: boolean): boolean {
  const probe = /^[^?]*\/(healthz|readyz)(\?|$)/.exec(request.url ?? "")?.[1];
  if (!probe || (request.method !== "GET" && request.method !== "HEAD")) return false;
  const ok = probe === "healthz" || ready;
  const body = startReply(response, ok ? 200 : 503, {
    "content-type": "text/plain",
    "cache-control": "no-store",
  });
  body.end(ok ? "ok\n" : "not ready\n");
  return true;
}

import { type ErrorCode, TowlineError } from "../../session/errors.js";
import type { Method } from "./routes.js";
import type { Header } from "./transport.js";

/** The codes with which a server fails a request, and the gRPC number and HTTP status of each. */
export const RPC_CODES = {
  invalid_argument: { grpc: 3, http: 400 },
  permission_denied: { grpc: 7, http: 403 },
  resource_exhausted: { grpc: 8, http: 429 },
  failed_precondition: { grpc: 9, http: 400 },
  unimplemented: { grpc: 12, http: 501 },
  internal: { grpc: 13, http: 500 },
  unavailable: { grpc: 14, http: 503 },
  unauthenticated: { grpc: 16, http: 401 },
} as const satisfies Partial<Record<ErrorCode, { grpc: number; http: number }>>;

export type RpcCode = keyof typeof RPC_CODES;

export function isRpcCode(code: unknown): code is RpcCode {
  return typeof code === "string" && Object.hasOwn(RPC_CODES, code);
}

/** A content type without its parameters, in lower case. */
export function mediaType(contentType: string | undefined): string {
  return contentType?.split(";", 1)[0]?.trim().toLowerCase() ?? "";
}

/** The error in the Connect protocol's JSON form, if `value` is one. */
export function connectError(value: unknown, retryAfterMs?: number): TowlineError | undefined {
  if (typeof value !== "object" || value === null || !("code" in value) || !isRpcCode(value.code))
    return undefined;
  const message = "message" in value && typeof value.message === "string" ? value.message : value.code;
  return new TowlineError(value.code, message.slice(0, 300), { retryAfterMs });
}

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

/** The wait, in milliseconds, that a `Retry-After` header asks for. */
export function retryAfter(value: string | null | undefined): number | undefined {
  if (!value) return undefined;
  const ms = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return ms >= 0 ? ms : undefined;
}

/** Says what a reply that is not the expected one means, and who is likely to have sent it (CAR-4). */
export function explainReply(method: Method, status: number, header: Header, body: Uint8Array): TowlineError {
  const retryAfterMs = retryAfter(header("retry-after")) || undefined;
  const fromServer = connectError(parseJson(body), retryAfterMs);
  if (fromServer) return fromServer;
  const type = mediaType(header("content-type"));
  const seen = `${method} was answered with HTTP ${status}${type ? ` (${type.slice(0, 60)})` : ""}`;
  if (status === 401) {
    // A new token cannot meet such a challenge, and it says nothing against the one that we have.
    const challenge = header("www-authenticate") ?? "";
    const scheme = !/\bbearer\b/i.test(challenge) && /\b(negotiate|ntlm)\b/i.exec(challenge)?.[0];
    return scheme
      ? new TowlineError("intercepted", `${seen}: a gateway wants ${scheme} authentication`)
      : new TowlineError("unauthenticated", seen);
  }
  if (status === 413) return new TowlineError("upload_too_large", `${seen}: the path limits uploads`);
  if (method === "Duplex" && (status === 464 || status === 505)) {
    return new TowlineError("no_http2", `${seen}: the path does not carry HTTP/2`);
  }
  if (status < 400 || [403, 451, 511].includes(status)) {
    const to = URL.parse(header("location") ?? "");
    const text = `${seen}${to?.host ? `, a redirect to ${to.protocol}//${to.host}` : ""}: a proxy or portal answered in the server's place`;
    return new TowlineError("intercepted", text);
  }
  const hint =
    status === 404 || status === 405 ? ": check the URL, since no Towline server seems to be there" : "";
  return new TowlineError("http_error", seen + hint, { retryAfterMs, httpStatus: status });
}

import { Code, type Status } from "../../gen/towline/v1/status_pb.js";

const STATUS_CODES = {
  cancelled: Code.CANCELLED,
  stale: Code.STALE,
  invalid_argument: Code.INVALID_ARGUMENT,
  unimplemented: Code.UNIMPLEMENTED,
  resource_exhausted: Code.RESOURCE_EXHAUSTED,
  permission_denied: Code.PERMISSION_DENIED,
  not_found: Code.NOT_FOUND,
  unavailable: Code.UNAVAILABLE,
  internal: Code.INTERNAL,
  protocol_error: Code.PROTOCOL_ERROR,
  session_lost: Code.SESSION_LOST,
} as const;

/** A code that can end a channel or a session on the wire. */
export type StatusCode = keyof typeof STATUS_CODES;

/** Every code that a `TowlineError` can have. docs/errors.md gives the meaning of each. */
export type ErrorCode =
  | StatusCode
  | "closed"
  | "failed_precondition"
  | "unauthenticated"
  | "token_expired"
  | "name_not_resolved"
  | "unreachable"
  | "connection_lost"
  | "connection_retired"
  | "truncated"
  | "no_answer"
  | "no_progress"
  | "no_http2"
  | "http_error"
  | "upload_too_large"
  | "intercepted"
  | "untrusted_certificate"
  | "expired_certificate"
  | "wrong_certificate_name"
  | "tls_too_old"
  | "tls_failed"
  | "proxy_unreachable"
  | "proxy_credentials"
  | "proxy_auth_unsupported"
  | "proxy_refused";

/** The one error class. When a handler throws it, its code and message reach the peer. */
export class TowlineError extends Error {
  override readonly name = "TowlineError";
  readonly code: ErrorCode;
  /** How long the other side asked us to wait before trying again. */
  readonly retryAfterMs: number | undefined;
  /** The status with which a gateway or proxy answered in the server's place. */
  readonly httpStatus: number | undefined;

  constructor(
    code: ErrorCode,
    message: string,
    options?: ErrorOptions & { retryAfterMs?: number; httpStatus?: number },
  ) {
    super(message, options);
    this.code = code;
    this.retryAfterMs = options?.retryAfterMs;
    this.httpStatus = options?.httpStatus;
  }
}

export const MAX_STATUS_MESSAGE_BYTES = 1024;

const CODE_NAMES = new Map(Object.entries(STATUS_CODES).map(([name, code]) => [code, name as StatusCode]));

/** The status that tells the peer of `error`, or of success if there is none. */
export function toStatus(error: TowlineError | undefined): Status {
  if (!error) return { $typeName: "towline.v1.Status", code: Code.OK, message: "" };
  const { read } = new TextEncoder().encodeInto(error.message, new Uint8Array(MAX_STATUS_MESSAGE_BYTES));
  const code = error.code in STATUS_CODES ? STATUS_CODES[error.code as StatusCode] : Code.UNAVAILABLE;
  return { $typeName: "towline.v1.Status", code, message: error.message.slice(0, read) };
}

/** The error that a status stands for, or nothing for success. Unknown codes are `internal` (LIM-7). */
export function fromStatus(status: Status): TowlineError | undefined {
  if (status.code === Code.OK) return undefined;
  const code = CODE_NAMES.get(status.code as (typeof STATUS_CODES)[StatusCode]) ?? "internal";
  return new TowlineError(code, status.message.slice(0, MAX_STATUS_MESSAGE_BYTES) || code);
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Keeps a `TowlineError`, and gives anything else the code `fallback`. */
export function asTowlineError(thrown: unknown, fallback: ErrorCode): TowlineError {
  return thrown instanceof TowlineError
    ? thrown
    : new TowlineError(fallback, messageOf(thrown), { cause: thrown });
}

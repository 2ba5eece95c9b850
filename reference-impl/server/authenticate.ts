import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

export interface AuthRequest {
  /** The bearer token, if the request has one. */
  readonly token: string | undefined;
  readonly headers: IncomingHttpHeaders;
}

/** Who is asking. A session belongs to the principal who opened it. */
export interface Principal {
  readonly id: string;
  /** When the credentials expire. Streams that were opened with them end then, and the session lives on. */
  readonly expiresAt?: Date;
}

/** Called for every request. Returns a principal or its id, or nothing to refuse the request. */
export type Authenticate = (request: AuthRequest) => Identity | Promise<Identity>;

type Identity = Principal | string | undefined;

export function bearerToken(headers: IncomingHttpHeaders): string | undefined {
  return /^bearer +(\S.*)$/i.exec(headers.authorization ?? "")?.[1];
}

const sharedTokens = new WeakSet<Authenticate>();

/** Whether `authenticate` knows one principal alone, who then need leave no room for others. */
export function isSharedToken(authenticate: Authenticate): boolean {
  return sharedTokens.has(authenticate);
}

/** Lets in whoever has this one token, as the principal `owner`. */
export function sharedToken(token: string): Authenticate {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digest(token.trim());
  const authenticate: Authenticate = (request) =>
    request.token && timingSafeEqual(digest(request.token), expected) ? "owner" : undefined;
  sharedTokens.add(authenticate);
  return authenticate;
}

import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import { TowlineError } from "towline/server";

/** What jose throws when the fault is the token's. */
const BAD_TOKEN = [
  errors.JWTExpired,
  errors.JWTClaimValidationFailed,
  errors.JWTInvalid,
  errors.JWSInvalid,
  errors.JWSSignatureVerificationFailed,
  errors.JWKSNoMatchingKey,
  errors.JWKSMultipleMatchingKeys,
  errors.JOSEAlgNotAllowed,
  errors.JOSENotSupported,
];

/** Lets in the subjects of JWTs that `issuer` has signed for `audience`. jose fetches and caches the keys. */
export function jwtAuthenticate({ jwksUrl, issuer, audience }) {
  if (!jwksUrl || !issuer || !audience) throw new Error("jwksUrl, issuer and audience are all needed");
  const keys = createRemoteJWKSet(new URL(jwksUrl));
  const checks = { issuer, audience, algorithms: ["RS256", "ES256"], requiredClaims: ["sub", "exp"] };
  return async ({ token }) => {
    if (!token) return undefined;
    try {
      const { payload } = await jwtVerify(token, keys, checks);
      return { id: String(payload.sub), expiresAt: new Date(payload.exp * 1000) };
    } catch (cause) {
      if (BAD_TOKEN.some((kind) => cause instanceof kind)) return undefined;
      // A refusal would send every user to sign in again. This has their clients wait, with their sessions intact.
      throw new TowlineError("unavailable", "the identity provider's keys cannot be fetched", { cause });
    }
  };
}

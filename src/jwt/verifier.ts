import { type CryptoKey, errors, type JWSHeaderParameters, jwtVerify } from "jose";
import { needsSecret, type Trust } from "../config/jwt.ts";
import type { Host } from "../limiter/host.ts";
import type { Token, VerifyToken } from "../rules/tokens.ts";
import type { Keys } from "./fetch-keys.ts";
import { KeyCache } from "./key-cache.ts";

/** The issuer's clock is not Weir's, and a new token is used the moment that it is made. */
const LEEWAY_SECONDS = 30;

const MALFORMED = "the token is not a well-formed JWT";
const BAD_SIGNATURE = "the token's signature is wrong";
const UNKNOWN_KEY = "the token is signed with an unknown key";
const UNUSABLE_KEY = "the token's key is unfit for use, as an RSA key under 2,048 bits is";
const UNJUDGED = "the token cannot be verified, as the key server is down";
/** These go by the code of jose's error, or by the claim that it names. */
const FAULTS: Record<string, string> = {
  ERR_JOSE_ALG_NOT_ALLOWED: "the token is unsigned, or its algorithm is not accepted",
  ERR_JWS_SIGNATURE_VERIFICATION_FAILED: BAD_SIGNATURE,
  ERR_JWKS_NO_MATCHING_KEY: UNKNOWN_KEY,
  ERR_JWKS_INVALID: UNUSABLE_KEY,
  ERR_JWT_EXPIRED: "the token has expired",
  iss: "the token is from another issuer",
  aud: "the token is for another audience",
  nbf: "the token is not valid yet",
};

/** Makes the verifier for one isolate. */
export function createVerifier(
  { algorithms, issuer, audience, secret, jwksUrl }: Trust,
  host: Host,
): VerifyToken {
  const secretBytes = new TextEncoder().encode(secret);
  const cache = jwksUrl ? new KeyCache(jwksUrl, host) : undefined;
  const options = { algorithms, issuer, audience, clockTolerance: LEEWAY_SECONDS };

  async function verifyWith(keys: Keys, token: string): Promise<Token> {
    try {
      const { payload } = await jwtVerify(token, keys, { ...options, currentDate: new Date(host.now()) });
      return { claims: payload };
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return { fault: faultOf(error) };
      // A token that names no key may be signed with any of its type.
      for await (const key of error as AsyncIterable<CryptoKey>) {
        const found = await verifyWith(() => key, token);
        if (found.fault !== BAD_SIGNATURE) return found;
      }
      return { fault: BAD_SIGNATURE };
    }
  }

  return async function verifyToken(token) {
    /** This is set if the token needs a published key. */
    let header: JWSHeaderParameters | undefined;
    let known: Keys | undefined;
    const first = await verifyWith((found, input) => {
      // The algorithm alone picks the kind of key, so a public key can never serve as a secret.
      if (secret && needsSecret(found.alg)) return secretBytes;
      header = found;
      known = cache?.known();
      if (!known) throw new errors.JWKSNoMatchingKey();
      return known(found, input);
    }, token);
    const mayHaveNewKey = ({ fault }: Token) =>
      fault === UNKNOWN_KEY || (fault === BAD_SIGNATURE && header?.kid === undefined);
    if (!cache || !header || !mayHaveNewKey(first)) return first;
    const { keys, isConfirmed } = await cache.newest();
    const second = keys && keys !== known ? await verifyWith(keys, token) : first;
    return mayHaveNewKey(second) && !isConfirmed ? { fault: UNJUDGED, isUnjudged: true } : second;
  };
}

/** jose's errors carry the token's claims, so none of them goes any further than this. */
function faultOf(error: unknown): string {
  if (!(error instanceof errors.JOSEError)) return UNUSABLE_KEY;
  return FAULTS[error instanceof errors.JWTClaimValidationFailed ? error.claim : error.code] ?? MALFORMED;
}

import { type CryptoKey, decodeProtectedHeader, errors, jwtVerify } from "jose";
import { needsSecret, type Trust } from "../config/jwt.ts";
import type { Host } from "../limiter/host.ts";
import type { Token, VerifyToken } from "../rules/tokens.ts";
import type { Keys } from "./fetch-keys.ts";
import { KeyCache } from "./key-cache.ts";

/** The issuer's clock is not Weir's, and a new token is used the moment that it is made. */
const LEEWAY_SECONDS = 30;

const MALFORMED: Token = { fault: "the token is not a well-formed JWT" };
const OTHER_ALGORITHM: Token = { fault: "the token is unsigned, or its algorithm is not accepted" };
const BAD_SIGNATURE: Token = { fault: "the token's signature is wrong" };
const UNKNOWN_KEY: Token = { fault: "the token is signed with an unknown key" };
const UNUSABLE_KEY: Token = { fault: "the token's key is unfit for use, as an RSA key under 2,048 bits is" };
const UNJUDGED: Token = {
  fault: "the token cannot be verified, as the key server is down",
  isUnjudged: true,
};
const FAULTS_BY_CLAIM: Record<string, string> = {
  iss: "the token is from another issuer",
  aud: "the token is for another audience",
  nbf: "the token is not valid yet",
};

/** Makes the verifier for one isolate. */
export function createVerifier(trust: Trust, host: Host): VerifyToken {
  const { algorithms, issuer, audience } = trust;
  const secret = trust.secret === undefined ? undefined : new TextEncoder().encode(trust.secret);
  const cache = trust.jwksUrl === undefined ? undefined : new KeyCache(trust.jwksUrl, host);

  async function verifyWith(keys: Keys, token: string): Promise<Token> {
    try {
      const options = {
        algorithms,
        issuer,
        audience,
        currentDate: new Date(host.now()),
        clockTolerance: LEEWAY_SECONDS,
      };
      return { claims: (await jwtVerify(token, keys, options)).payload };
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return faultOf(error);
      // A token that names no key may be signed with any of its type.
      for await (const key of error as AsyncIterable<CryptoKey>) {
        const found = await verifyWith(() => key, token);
        if (found !== BAD_SIGNATURE) return found;
      }
      return BAD_SIGNATURE;
    }
  }

  async function verifyWithCache(cache: KeyCache, token: string, namesKey: boolean): Promise<Token> {
    const mayHaveNewKey = (found: Token) => found === UNKNOWN_KEY || (found === BAD_SIGNATURE && !namesKey);
    const known = cache.known();
    const first = known ? await verifyWith(known, token) : UNKNOWN_KEY;
    if (!mayHaveNewKey(first)) return first;
    const { keys, isConfirmed } = await cache.newest();
    const second = keys && keys !== known ? await verifyWith(keys, token) : first;
    return mayHaveNewKey(second) && !isConfirmed ? UNJUDGED : second;
  }

  return async function verifyToken(token) {
    const header = headerOf(token);
    if (!header) return MALFORMED;
    const { alg = "", kid } = header;
    if (!algorithms.includes(alg)) return OTHER_ALGORITHM;
    // The algorithm alone picks the kind of key, so a public key can never serve as a secret.
    if (needsSecret(alg)) return secret ? verifyWith(() => secret, token) : OTHER_ALGORITHM;
    return cache ? verifyWithCache(cache, token, kid !== undefined) : OTHER_ALGORITHM;
  };
}

function headerOf(token: string): { alg?: string; kid?: string } | undefined {
  try {
    return decodeProtectedHeader(token);
  } catch {
    return undefined;
  }
}

/** jose's errors carry the token's claims, so none of them goes any further than this. */
function faultOf(error: unknown): Token {
  if (error instanceof errors.JWTExpired) return { fault: "the token has expired" };
  if (error instanceof errors.JWTClaimValidationFailed) {
    const fault = FAULTS_BY_CLAIM[error.claim];
    return fault ? { fault } : MALFORMED;
  }
  if (error instanceof errors.JWSSignatureVerificationFailed) return BAD_SIGNATURE;
  if (error instanceof errors.JWKSNoMatchingKey) return UNKNOWN_KEY;
  return error instanceof errors.JOSEError && !(error instanceof errors.JWKSInvalid)
    ? MALFORMED
    : UNUSABLE_KEY;
}

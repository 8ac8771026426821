import { createLocalJWKSet, type JWTVerifyGetKey } from "jose";
import type { Clock } from "../clock.ts";
import { readBody } from "../http/body.ts";

export const FETCH_TIMEOUT_MS = 3000;
const MAX_KEY_SET_BYTES = 256 * 1024;

/** Finds the key for a token's header. It holds only plain data and imported keys, so requests may share it. */
export type Keys = JWTVerifyGetKey;

/** Fetches a JSON Web Key Set. Its errors are fit for the log. */
export async function fetchKeys(url: string, clock: Clock): Promise<Keys> {
  const call = new AbortController();
  const cancelTimer = clock.after(FETCH_TIMEOUT_MS, () => call.abort());
  try {
    const headers = { Accept: "application/jwk-set+json, application/json", "User-Agent": "edge-weir" };
    // A redirect is not followed, because it could lead to plain http.
    const response = await fetch(url, { headers, redirect: "manual", signal: call.signal });
    if (response.status !== 200) throw new Error(`expected status 200, got ${response.status}`);
    return readKeys(await readBody(response, MAX_KEY_SET_BYTES));
  } catch (error) {
    throw call.signal.aborted ? new Error(`no whole answer came within ${FETCH_TIMEOUT_MS} ms`) : error;
  } finally {
    cancelTimer();
    // This lets go of a body that was not read to its end.
    call.abort();
  }
}

/** An empty set is taken for a failure, as believing it would make every token bad at once. */
function readKeys(body: Uint8Array): Keys {
  try {
    const set = JSON.parse(new TextDecoder().decode(body));
    if (set.keys.length > 0) return createLocalJWKSet(set);
  } catch {
    // The parser's own message would put some of the body in the log.
  }
  throw new Error('expected JSON with a list of "keys"; for OpenID Connect, use the URL in "jwks_uri"');
}

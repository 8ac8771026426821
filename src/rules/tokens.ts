import { WeirError } from "../error.ts";
import { credentialsOf } from "./header-values.ts";
import type { RequestHeaders } from "./request-headers.ts";

/** What is known of one bearer token. A `fault` is fixed text that quotes nothing from the token. */
export type Token =
  | { claims: object; fault?: undefined; isUnjudged?: undefined }
  /** A token is unjudged if it may be good, but the key that would show it cannot be had. */
  | { claims?: undefined; fault: string; isUnjudged?: boolean };

/** Checks a token's signature and its registered claims. It never rejects. */
export type VerifyToken = (token: string) => Promise<Token>;

export const NO_TOKEN: Token = { fault: "there is no bearer token" };

/** Each token costs a signature check, so a request may not bring any number of them. */
const MAX_TOKENS = 4;

/**
 * Verifies each bearer token of a request, since the origin may act on any. Too many are a 400, because a good token
 * could otherwise hide behind the ones that are tried.
 */
export async function verifyTokens(
  headers: RequestHeaders,
  verify: VerifyToken | undefined,
): Promise<Token[]> {
  const tokens = [...new Set(credentialsOf(headers, "bearer"))];
  if (tokens.length > MAX_TOKENS)
    throw new WeirError(400, `Authorization: expected at most ${MAX_TOKENS} bearer tokens`);
  return verify && tokens.length > 0 ? Promise.all(tokens.map((token) => verify(token))) : [NO_TOKEN];
}

/** A claim as text. An integer beyond 2^53 is ignored, since parsing has rounded it to one that others may share. */
export function claimOf({ claims }: Token, name: string): string | undefined {
  const value = find(claims, name);
  if (typeof value === "string") return value.trim() === "" ? undefined : value;
  return Number.isSafeInteger(value) ? String(value) : undefined;
}

/** A name may be a URL, so any dot in it may be part of one field's name. The longest such name wins. */
function find(within: unknown, name: string): unknown {
  if (typeof within !== "object" || within === null) return undefined;
  const fields = within as Record<string, unknown>;
  if (Object.hasOwn(fields, name)) return fields[name];
  for (let dot = name.lastIndexOf("."); dot > 0; dot = name.lastIndexOf(".", dot - 1)) {
    const outer = name.slice(0, dot);
    const value = Object.hasOwn(fields, outer) ? find(fields[outer], name.slice(dot + 1)) : undefined;
    if (value !== undefined) return value;
  }
  return undefined;
}

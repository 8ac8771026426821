import { WeirError } from "../error.ts";
import { cookiesOf, headersOf, queryOf } from "./fields.ts";
import { credentialsOf } from "./header-values.ts";
import { type ParsedRequest, perRequest } from "./request.ts";

/** What is known of one bearer token. A `fault` is fixed text that quotes nothing from the token. */
export interface Token {
  claims?: object;
  fault?: string;
  /** The token may be good, but the key that would show it cannot be had. */
  isUnjudged?: boolean;
}

/** Checks a token's signature and its registered claims. It never rejects. */
export type VerifyToken = (token: string) => Promise<Token>;

/** Where in a request a token may stand. */
export type TokenSource = { kind: "bearer" } | { kind: "header" | "cookie" | "query"; name: string };

export const NO_TOKEN: Token = { fault: "there is no bearer token" };

/** Each token costs a signature check, so a request may not bring any number of them. */
const MAX_TOKENS = 4;

/**
 * Verifies each bearer token of a request, since the origin may act on any. Too many are a 400, because a good token
 * could otherwise hide behind the ones that are tried.
 */
export const tokensOf = perRequest(async (request): Promise<Token[]> => {
  const { settings, verifyToken } = request;
  const sources = settings.jwt?.from ?? [{ kind: "bearer" }];
  const places = sources
    .map((one) => (one.kind === "bearer" ? "Authorization" : `${one.kind}:${one.name}`))
    .join(" or ");
  const tokens = [...new Set(sources.flatMap((source) => tokensIn(request, source)))];
  if (tokens.length > MAX_TOKENS)
    throw new WeirError(400, `${places}: expected at most ${MAX_TOKENS} bearer tokens`);
  if (!verifyToken || tokens.length === 0) return [{ fault: `${NO_TOKEN.fault} in ${places}` }];
  const verified = await Promise.all(tokens.map((token) => verifyToken(token)));
  // Where tokens have several places, honest visitors send a stale cookie beside a good token.
  const ignoresBad = sources.length > 1 && verified.some(({ claims }) => claims);
  return ignoresBad ? verified.filter(({ claims, isUnjudged }) => claims || isUnjudged) : verified;
});

const FIELDS = { header: headersOf, cookie: cookiesOf, query: queryOf };

function tokensIn(request: ParsedRequest, source: TokenSource): string[] {
  if (source.kind === "bearer") return credentialsOf(request, "bearer");
  // Some applications put the word "Bearer" before a token wherever it stands.
  return FIELDS[source.kind](request)
    .valuesOf(source.name)
    .flatMap((value) => value.split(/[\s,]+/))
    .filter((word) => !/^(?:bearer)?$/i.test(word));
}

export const claimOf = ({ claims }: Token, name: string) => textOf(find(claims, name));

/** The plans that a claim names, in lower case. It may be a list, such as a user's groups. */
export function plansIn({ claims }: Token, name: string): string[] {
  return [find(claims, name)].flat().flatMap((value) => textOf(value)?.trim().toLowerCase() ?? []);
}

/** An integer beyond 2^53 is ignored, since parsing has rounded it to one that others may share. */
function textOf(value: unknown): string | undefined {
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

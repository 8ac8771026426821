import { WeirError } from "../error.ts";
import { credentialsOf } from "./header-values.ts";
import { labelOf } from "./key-sources.ts";
import type { Visit } from "./visit.ts";

/** What is known of one bearer token. A `fault` is fixed text that quotes nothing from the token. */
export type Token =
  | { claims: object; fault?: undefined; isUnjudged?: undefined }
  /** A token is unjudged if it may be good, but the key that would show it cannot be had. */
  | { claims?: undefined; fault: string; isUnjudged?: boolean };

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
export async function verifyTokens(
  visit: Visit,
  sources: TokenSource[],
  verify: VerifyToken | undefined,
): Promise<Token[]> {
  const tokens = [...new Set(sources.flatMap((source) => tokensIn(visit, source)))];
  if (tokens.length > MAX_TOKENS)
    throw new WeirError(400, `${placesOf(sources)}: expected at most ${MAX_TOKENS} bearer tokens`);
  if (!verify || tokens.length === 0) return [{ fault: `${NO_TOKEN.fault} in ${placesOf(sources)}` }];
  const verified = await Promise.all(tokens.map((token) => verify(token)));
  // Where tokens have several places, honest clients send a stale cookie beside a good token.
  const ignoresBad = sources.length > 1 && verified.some(({ claims }) => claims);
  return ignoresBad ? verified.filter(({ claims, isUnjudged }) => claims || isUnjudged) : verified;
}

const placesOf = (sources: TokenSource[]) =>
  sources.map((source) => (source.kind === "bearer" ? "Authorization" : labelOf(source))).join(" or ");

const FIELDS = { header: "headerFields", cookie: "cookies", query: "query" } as const;

function tokensIn(visit: Visit, source: TokenSource): string[] {
  if (source.kind === "bearer") return credentialsOf(visit.headers, "bearer");
  // Some applications put the word "Bearer" before a token wherever it stands.
  return visit[FIELDS[source.kind]]
    .valuesOf(source.name)
    .flatMap((value) => value.split(/[\s,]+/))
    .filter((word) => !/^(?:bearer)?$/i.test(word));
}

export function claimOf({ claims }: Token, name: string): string | undefined {
  return textOf(find(claims, name));
}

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

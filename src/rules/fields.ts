import { percentDecode } from "./canonical-path.ts";
import { matchesWildcards } from "./expectations.ts";
import { withoutPass } from "./pass-cookie.ts";
import { type ParsedRequest, perRequest } from "./request.ts";

/** The steps of a name that leads into nested fields, written as `user.email` or as `user[email]`. */
export const stepsOf = (name: string) => name.split(/[\s.[\]]+/).filter(Boolean);

/**
 * Returns one spelling for the names that some origin takes for the same field. Go and .NET ignore letter case, Rack
 * and Express read `[email]` as `email`, and PHP drops leading spaces, stops at a NUL and reads "." as "_".
 */
function foldName(name: string): string {
  if (/^\w*$/.test(name)) return name.toLowerCase();
  return stepsOf(name.replace(/\0.*/s, "")).join("_").toUpperCase().toLowerCase();
}

/** Names and values, such as a query's, looked up as the most lenient origin would. In a name, * is a wildcard. */
export class Fields<Value = string> {
  readonly #pairs: [string, Value][];
  /** Few names are ever looked up, so searching this list is quicker than making a map of it. */
  readonly #foldedNames: string[];
  readonly #fold: (name: string) => string;

  constructor(pairs: [string, Value][], fold = foldName) {
    this.#pairs = pairs;
    this.#foldedNames = pairs.map(([name]) => fold(name));
    this.#fold = fold;
  }

  /** Every value that some origin would find under this name. */
  valuesOf(name: string): Value[] {
    const isWanted = matcherOf(this.#fold(name));
    return this.#pairs.filter((_, at) => isWanted(this.#foldedNames[at] as string)).map(([, value]) => value);
  }

  hasExactly(name: string): boolean {
    const isWanted = matcherOf(name);
    return this.#pairs.some(([one]) => isWanted(one));
  }
}

const matcherOf = (wanted: string): ((name: string) => boolean) =>
  wanted.includes("*") ? (name) => matchesWildcards(wanted, name) : (name) => name === wanted;

export function pairsOf(parameters: URLSearchParams): [string, string][] {
  const pairs: [string, string][] = [];
  // The runtime's iterator takes several times as long.
  parameters.forEach((value, name) => void pairs.push([name, value]));
  return pairs;
}

export const queryOf = perRequest(({ url }) => new Fields(pairsOf(url.searchParams)));

/** Rules see the cookies that the origin will. A pass would otherwise make a new key, or pose as a session. */
function cookieHeaderOf({ facts, settings }: ParsedRequest): string | null {
  const header = facts.headers.get("Cookie");
  return settings.overload ? withoutPass(header) : header;
}

/** CGI-style servers read "_" in a header's name as "-". */
export const headersOf = perRequest((request) => {
  const pairs = [...request.facts.headers].filter(([name]) => name !== "cookie");
  const cookies = cookieHeaderOf(request);
  if (cookies !== null) pairs.push(["cookie", cookies]);
  return new Fields(pairs, (name) => name.replaceAll("_", "-"));
});

/** Cookies lose their quotes and percent-escapes, as they do at origins, so that neither can make a new key. */
export const cookiesOf = perRequest((request) => {
  const pairs = (cookieHeaderOf(request) ?? "").split(/;|, /).map((pair): [string, string] => {
    const [name = "", value = ""] = pair.split(/=(.*)/s).map((part) => part.trim());
    return [percentDecode(name), percentDecode(value.replace(/^"(.*)"$/, "$1"))];
  });
  return new Fields(pairs);
});

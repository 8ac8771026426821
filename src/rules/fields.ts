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
  const steps = /^\w*$/.test(name) ? name : stepsOf(name.replace(/\0.*/s, "")).join("_");
  return steps.toUpperCase().toLowerCase();
}

/** Names and values, such as a query's, looked up as the most lenient origin would. In a name, * is a wildcard. */
export class Fields<Value = string> {
  readonly #names = new Set<string>();
  readonly #byFoldedName = new Map<string, Value[]>();
  readonly #fold: (name: string) => string;

  constructor(pairs: Iterable<[string, Value]>, fold = foldName) {
    this.#fold = fold;
    for (const [name, value] of pairs) {
      const folded = fold(name);
      const values = this.#byFoldedName.get(folded) ?? [];
      values.push(value);
      this.#byFoldedName.set(folded, values);
      this.#names.add(name);
    }
  }

  /** Every value that some origin would find under this name. */
  valuesOf(name: string): Value[] {
    const folded = this.#fold(name);
    if (!name.includes("*")) return this.#byFoldedName.get(folded) ?? [];
    return [...this.#byFoldedName].flatMap(([one, values]) => (matchesWildcards(folded, one) ? values : []));
  }

  hasExactly(name: string): boolean {
    if (!name.includes("*")) return this.#names.has(name);
    return [...this.#names].some((one) => matchesWildcards(name, one));
  }
}

export const queryOf = perRequest(({ url }) => new Fields(url.searchParams));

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

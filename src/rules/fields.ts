import { percentDecode } from "./canonical-path.ts";
import { matchesWildcards } from "./expectations.ts";
import type { RequestHeaders } from "./request-headers.ts";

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

/** CGI-style servers read "_" in a header's name as "-". */
export const headerFieldsOf = (headers: RequestHeaders) =>
  new Fields(headers, (name) => name.replaceAll("_", "-"));

/**
 * Reads cookies without their quotes and percent-escapes, as origins do, so that a client cannot use either to make a
 * new key.
 */
export function cookiesOf(headers: RequestHeaders): Fields {
  const pairs = (headers.get("Cookie") ?? "").split(/;|, /).map((pair): [string, string] => {
    const [name = "", ...rest] = pair.split("=");
    const value = rest.join("=").trim();
    return [percentDecode(name.trim()), percentDecode(value.replace(/^"(.*)"$/, "$1"))];
  });
  return new Fields(pairs);
}

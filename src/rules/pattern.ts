import { RE2JS } from "re2js";
import { Invalid, show } from "../invalid.ts";
import { canonicalText } from "./canonical-path.ts";
import { type Part, readParts, segmentOf } from "./pattern-syntax.ts";
import { fromRouterSyntax } from "./router-syntax.ts";

/*
 * This file implements URLPattern's syntax without using URLPattern, which backtracks: with three wildcards, one long
 * path would keep it busy for minutes. RE2 matches any pattern in time linear in the text.
 */

const SEGMENT = segmentOf("/");

export type Params = Record<string, string | undefined>;
export type Matcher = (text: string) => Params | undefined;

export interface PathPattern {
  /** The pattern's `:name`s. */
  names: string[];
  matchRaw: Matcher;
  matchCanonical: Matcher;
}

export function readPathPattern(input: string): PathPattern {
  const source = input.trim();
  if (/^[A-Z]+ +\//.test(source))
    throw new Invalid(`expected only a path, got ${show(input)}; the rest goes in \`method\``);
  if (!/^[/*{]/.test(source)) throw new Invalid(`expected a path that starts with "/", got ${show(input)}`);
  if (/#|\?\w+=/.test(source))
    throw new Invalid(
      `expected a path with no query or fragment (\`when\` can test the query), got ${show(input)}`,
    );
  return translate(source, "/", compilePath);
}

function compilePath(source: string): PathPattern {
  // "/api/*" also matches "/api", and a trailing slash makes no difference.
  const parts = readParts(source.replace(/\/\*$/, "{/*}?").replace(/(?<=[^/])\/+$/, "{/}?"), "/");
  const encode = (text: string) => text.replace(/[^!#-;=?-_a-z|~]+/gu, encodeURIComponent);
  const matchCanonical = compile(parts, canonicalText, true);
  return {
    names: parts.flatMap(({ name }) => name ?? []),
    matchRaw: compile(parts, encode, false),
    // The root is the one canonical path that keeps its trailing slash, and "/:page?" must match it.
    matchCanonical: (path) => matchCanonical(path) ?? (path === "/" ? matchCanonical("") : undefined),
  };
}

export function readHostPattern(input: string): Matcher {
  const source = input.trim().replace(/\.$/, "");
  if (!/^[!-~]+$/.test(source) || /\/|:\d/.test(source)) {
    throw new Invalid(`expected a host name in ASCII with no scheme, port or path, got ${show(input)}`);
  }
  return translate(source, ".", (host) => compile(readParts(host, "."), (text) => text.toLowerCase(), true));
}

/**
 * Reads a pattern that may be in another router's syntax. If its translation is invalid, it is read as written, because
 * it may only look like that syntax.
 */
function translate<Pattern>(
  source: string,
  separator: "/" | ".",
  read: (source: string) => Pattern,
): Pattern {
  try {
    return read(fromRouterSyntax(source, separator));
  } catch {
    return read(source);
  }
}

function compile(parts: Part[], spell: (text: string) => string, ignoreCase: boolean): Matcher {
  const quote = (text: string) => spell(text).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const expression = `^${parts.map((part) => expressionOf(part, quote(part.prefix), quote(part.suffix))).join("")}$`;
  const regExp = isLinear(parts)
    ? new RegExp(expression, ignoreCase ? "isu" : "su")
    : onRe2(expression, ignoreCase);
  const mayMatch = quickTestOf(parts, spell);
  return (text) => {
    const match = mayMatch(text) && (regExp.exec(text) as RegExpExecArray | null);
    return match ? (match.groups ?? {}) : undefined;
  };
}

/** RE2 is slow, and a flood asks for one path again and again. So the last match is kept. */
function onRe2(expression: string, ignoreCase: boolean) {
  const regExp = compileForRe2(expression, ignoreCase);
  let last: { text: string; match: unknown } | undefined;
  return {
    exec(text: string) {
      if (last?.text !== text) last = { text, match: regExp.exec(text) };
      return last.match;
    },
  };
}

function compileForRe2(expression: string, ignoreCase: boolean): RE2JS {
  try {
    return RE2JS.compile(expression, RE2JS.DOTALL | (ignoreCase ? RE2JS.CASE_INSENSITIVE : 0));
  } catch (error) {
    throw new Invalid(
      `has a regular expression that RE2, which has no lookaround, does not take: ${(error as Error).message}`,
    );
  }
}

/**
 * Whether the runtime's own engine, which is many times faster than RE2, matches this in linear time too. Plain text
 * and a parameter that fills its segment can each match in one way only, so with one other part, such as a wildcard,
 * there is just one choice to go back to.
 */
function isLinear(parts: Part[]): boolean {
  const open = parts.filter(({ prefix, expression, suffix, modifier }, index) => {
    const fillsSegment =
      expression === SEGMENT &&
      prefix === "/" &&
      !suffix &&
      (parts[index + 1]?.prefix ?? "/").startsWith("/");
    return modifier || (expression && !fillsSegment);
  });
  const isSimple = ({ expression = ".*", modifier }: Part) =>
    [".*", SEGMENT].includes(expression) && (modifier === "" || modifier === "?");
  return open.length <= 1 && open.every(isSimple);
}

/**
 * Most rules miss most requests. Looking for the plain text that a match must hold shows that far sooner than
 * either engine does, so a request costs little more under 200 rules than under 20.
 */
function quickTestOf(parts: Part[], spell: (text: string) => string): (text: string) => boolean {
  const literals = parts
    .filter(({ modifier }) => modifier === "" || modifier === "+")
    .flatMap(({ prefix, suffix }) => [spell(prefix), spell(suffix)])
    .filter((literal) => /^[ -~]{2,}$/.test(literal));
  // When it ignores case, RE2 takes the long s for an "s". No other lower-case letter matches an ASCII one.
  return (text) => literals.every((literal) => text.includes(literal)) || text.includes("ſ");
}

function expressionOf({ name, expression, modifier }: Part, prefix: string, suffix: string): string {
  if (!expression) return `(?:${prefix}${suffix})${modifier}`;
  const one = `(?:${expression})`;
  const repeats = modifier === "*" || modifier === "+";
  const body = repeats ? `${one}(?:${suffix}${prefix}${one})*` : one;
  return `(?:${prefix}(?${name ? `<${name}>` : ":"}${body})${suffix})${modifier === "*" || modifier === "?" ? "?" : ""}`;
}

import { ANY_HOST } from "../by-origin.ts";
import { Invalid } from "../invalid.ts";
import { hostTypedIn } from "../rules/origins.ts";

/*
 * The hosts of an entry of ORIGIN are written as in a Cloudflare route, where a "*" may only come first. Of the patterns
 * that a rule takes, two can match one host with neither being the more specific.
 */

const ACCEPTED = 'a host such as "wiki.example.com", a pattern such as "*.example.com", or "*"';

/** Reads the key of an entry, which may list several patterns. */
export function readHostPatterns(typed: string): string[] {
  const patterns = [
    ...new Set(
      typed
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(readPattern),
    ),
  ];
  if (patterns.length === 0) throw new Invalid(`expected ${ACCEPTED}`);
  return patterns.includes(ANY_HOST) ? [ANY_HOST] : patterns;
}

function readPattern(typed: string): string {
  const bare = typed.replace(/^https?:\/\//i, "").replace(/(:\d*)?(\/.*)?$/, "");
  const pattern = canonicalOf(bare);
  if (!pattern) throw new Invalid(`expected ${ACCEPTED}${hintAbout(bare)}`);
  if (bare !== typed)
    throw new Invalid(
      `an origin is chosen by the host alone, with no scheme, port or path; write "${pattern}"`,
    );
  return pattern;
}

function canonicalOf(pattern: string): string | undefined {
  if (/[?#\\]/.test(pattern)) return undefined;
  if (!pattern.startsWith("*")) return hostTypedIn(pattern);
  // A letter stands in for the star. It does not stay in front if the star is part of a label that is not ASCII.
  const host = hostTypedIn(`a${pattern.slice(1)}`);
  return host?.startsWith("a") ? `*${host.slice(1)}` : undefined;
}

function hintAbout(typed: string): string {
  const name = typed.startsWith(".") && hostTypedIn(typed.slice(1));
  if (name) return `; for that name and all below it, write "${name}, *.${name}"`;
  return typed.includes("*", 1) ? '; a "*" can only come first' : "";
}

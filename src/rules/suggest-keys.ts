import { decodeJwt } from "jose";
import { show } from "../invalid.ts";
import { foldAccount } from "./accounts.ts";
import { DEFAULT_IPV6_PREFIX_BITS, parseAddress } from "./address.ts";
import { isLabelled, type KeySource, labelOf } from "./key-sources.ts";
import { partOf } from "./keys.ts";
import { hostTypedIn } from "./origins.ts";
import type { Policy } from "./policy.ts";
import { isCounting, type Rule } from "./rule.ts";
import { claimOf } from "./tokens.ts";
import { addressKey, groupOf } from "./visitor.ts";

/** The part of the configuration that says what the proxy's keys look like. */
interface KeyedSite {
  rules: Rule[];
  settings: { ipv6PrefixBits: number };
}

interface Suggestion {
  key: string;
  /** If `key` is only part of a combined key, these are the sources that the rest comes from. */
  needs?: string[];
}

/** The keys that an admin may mean by some text, and what to say if the text itself turns out to have no usage. */
interface Guess {
  suggestions: Suggestion[];
  spellingWarning?: string;
  /** This does not quote the text, which may be a token. */
  secretWarning?: string;
}

/** Only the rules that have a policy for which `isConcerned` is true are looked at. */
export type GuessKeys = (text: string, isConcerned?: (policy: Policy) => boolean) => Promise<Guess>;

/** What an admin typed, taken apart into an address and whatever else there is. */
interface Typed {
  group?: string;
  value: string;
}

const HASH = /^[0-9a-f]{64}$/;
const BEARER = /^bearer\s+/i;
/** A token is long, and is neither an e-mail address nor a name such as "user:42". */
const TOKEN = /^(?![a-z]+:)[^\s@]{8,}$/i;
const TOKEN_KINDS = ["bearer", "header", "cookie", "query"];

/** For an embedded limiter, whose bundle then has nothing of the proxy's key sources. */
export const guessWithoutRules: GuessKeys = async (text) => ({
  suggestions: plainSuggestions(text, takeApart(text, DEFAULT_IPV6_PREFIX_BITS)),
});

/**
 * People paste what they have, such as an address, an account or both, whereas the proxy's keys have prefixes, group
 * IPv6 addresses and hash most values.
 */
export function keyGuesser({ rules: all, settings }: KeyedSite): GuessKeys {
  return async (text, isConcerned = () => true) => {
    const rules = all.filter(isCounting).filter(({ policies }) => policies.some(isConcerned));
    const sourceLists = rules.map(({ keySources }) => keySources);
    const suggestions = await suggest(text, takeApart(text, settings.ipv6PrefixBits), sourceLists);
    const guess: Guess = { suggestions };
    const meant = suggestions.find(
      ({ key, needs }) => text.includes("@") || (key.startsWith("ip:") && !needs),
    );
    if (meant && rules.length > 0)
      guess.spellingWarning = `This concerns only the key ${show(text)}. The proxy would count that as ${describe(meant)}.`;
    if (mayBeSecret(text, rules)) {
      const hashed = suggestions.filter(({ key }) => !key.includes(text.trim())).map(describe);
      guess.secretWarning = `This concerns only the key as it was typed. If that is a token, the proxy would count it as ${hashed.join(" or as ")}.`;
    }
    return guess;
  };
}

const describe = ({ key, needs }: Suggestion) =>
  needs ? `${key}, together with ${needs.join(" and ")}` : key;

/** The middleware counts by address too, so an address has a key even if no rule uses it. */
function plainSuggestions(text: string, { group, value }: Typed): Suggestion[] {
  const keys = new Set([text.trim(), group && !value ? addressKey(group) : ""]);
  return [...keys].filter((key) => key && key !== text).map((key) => ({ key }));
}

async function suggest(text: string, typed: Typed, sourceLists: KeySource[][]): Promise<Suggestion[]> {
  const found = await Promise.all(sourceLists.map((sources) => suggestFrom(sources, typed)));
  // A hash may be a token like any other, or a key that has lost its label.
  const hashed = HASH.test(typed.value) ? sourceLists.filter((sources) => sources.length === 1).flat() : [];
  const labelled = hashed
    .filter(({ kind }) => TOKEN_KINDS.includes(kind))
    .map((source) => ({ key: `${labelOf(source)}:${typed.value}` }));
  const all = [...plainSuggestions(text, typed), ...found.flat(), ...labelled].filter(
    ({ key, needs }: Suggestion) => needs || key !== text,
  );
  return [...new Map(all.map((suggestion) => [JSON.stringify(suggestion), suggestion])).values()];
}

/** Whether some text may be a token that the rules count under its hash or its claim, and so must not be logged. */
export function mayBeSecret(text: string, rules: Rule[]): boolean {
  const isTokenOf = (source: KeySource) =>
    source.kind === "jwt"
      ? claimIn(text, source.name) !== undefined
      : TOKEN_KINDS.includes(source.kind) && TOKEN.test(valueFor(source, text.trim()) ?? "");
  return (
    !readGroup(text.trim(), 128) &&
    rules.filter(isCounting).some(({ keySources }) => keySources.some(isTokenOf))
  );
}

/** The token only leads an admin to a key, so it need not be verified. */
function claimIn(text: string, name = ""): string | undefined {
  try {
    return claimOf({ claims: decodeJwt(text.trim().replace(BEARER, "")) }, name);
  } catch {
    return undefined;
  }
}

function takeApart(text: string, ipv6PrefixBits: number): Typed {
  const words = text
    .trim()
    .replace(/^ip\s*:\s*/i, "")
    .split(/[\s|]+/);
  const groups = words.map((word) => readGroup(word, ipv6PrefixBits));
  const group = groups.find(Boolean);
  return { group, value: group ? words.filter((_word, at) => !groups[at]).join(" ") : text.trim() };
}

/** Reads an address as logs and lists show it: perhaps with a port, or as an IPv6 prefix. */
function readGroup(word: string, ipv6PrefixBits: number): string | undefined {
  const [, bracketed, dotted, prefix] = /^(?:\[(.*)\]|([\d.]+))(?::\d+)?$|^(.*:.*)\/\d+$/.exec(word) ?? [];
  const address = parseAddress(bracketed ?? dotted ?? prefix ?? word);
  return address && groupOf(address, ipv6PrefixBits);
}

async function suggestFrom(sources: KeySource[], { group, value }: Typed): Promise<Suggestion[]> {
  const bySource = (source: KeySource) => (source.kind === "ip" ? group : valueFor(source, value));
  const known = sources.filter((source) => source.kind === "global" || bySource(source));
  const readers = known.filter(({ kind }) => kind !== "ip" && kind !== "global");
  // There is only one value, so each source that could have given it makes a suggestion of its own.
  const choices = value ? readers : known.filter(({ kind }) => kind === "ip");
  return Promise.all(
    choices.map(async (chosen) => {
      const used = known.filter((source) => source === chosen || !readers.includes(source));
      const parts = await Promise.all(used.map((source) => partOf(source, bySource(source) ?? "")));
      const needs = sources.filter((source) => !used.includes(source)).map(labelOf);
      return { key: parts.join("|"), ...(needs.length > 0 && { needs }) };
    }),
  );
}

/** The value as this source would read it, if it could have come from there. */
function valueFor(source: KeySource, typed: string): string | undefined {
  const label = `${labelOf(source)}:`;
  const lowerCase = typed.toLowerCase();
  const hasLabel = lowerCase.startsWith(label.toLowerCase());
  if (!hasLabel && isLabelled(lowerCase)) return undefined;
  const value = hasLabel ? typed.slice(label.length).trim() : typed;
  // Such text is a key already.
  if (hasLabel && HASH.test(value)) return undefined;
  switch (source.kind) {
    case "body":
    case "basic-user":
      return foldAccount(value);
    case "country":
      return /^[a-z]{2}$/i.test(value) ? value.toUpperCase() : undefined;
    case "asn":
      return /^(?:AS)?(\d+)$/i.exec(value)?.[1];
    case "host":
      return hostTypedIn(value);
    case "path":
      return value.startsWith("/") ? value.toLowerCase() : undefined;
    case "param":
      return value.toLowerCase();
    case "bearer":
      return value.includes("@") ? undefined : value.replace(BEARER, "");
    case "jwt":
      return claimIn(value, source.name) ?? value;
    default:
      return value;
  }
}

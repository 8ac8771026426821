import { hasSlots } from "../../algorithms/rate.ts";
import { countsAttempts } from "../../rules/attempts.ts";
import type { Condition, Wanted } from "../../rules/conditions.ts";
import type { KeySource } from "../../rules/key-sources.ts";
import { type CountingRule, isCounting, isPaced, type Rule } from "../../rules/rule.ts";
import type { LogEntry } from "../logs/entry.ts";

/** Something that a rule reads, and that a log may lack. */
export interface Need {
  /** This completes the sentence "The log lacks ...". */
  label: string;
  isMetBy(entry: LogEntry): boolean;
  headerName?: string;
}

const never = (label: string): Need => ({ label, isMetBy: () => false });

const header = (name: string): Need => ({
  label: `the header ${name}`,
  isMetBy: ({ headers }) => headers.get(name) !== undefined,
  headerName: name,
});

const responseHeader = (name: string): Need => ({
  label: `the response's header ${name}`,
  isMetBy: ({ responseHeaders }) => responseHeaders.get(name) !== undefined,
});

const COOKIES: Need = { ...header("cookie"), label: "cookies" };
const CREDENTIALS = header("authorization");
const TOKEN = never("verified tokens");
const HOST: Need = { label: "the host, which --host can give", isMetBy: ({ host }) => host !== undefined };
const STATUS: Need = { label: "the status", isMetBy: ({ status }) => status !== undefined };
const DURATION: Need = { label: "durations", isMetBy: ({ durationMs }) => durationMs !== undefined };
const COUNTRY: Need = { label: "the country", isMetBy: ({ network }) => network.country !== undefined };
const ASN: Need = { label: "the ASN", isMetBy: ({ network }) => network.asn !== undefined };
const BOT: Need = { label: "verified bots", isMetBy: ({ network }) => network.isVerifiedBot !== undefined };
const BOT_CATEGORY: Need = {
  label: "the categories of verified bots",
  isMetBy: ({ network }) => network.botCategory !== undefined,
};
/** A log can only be asked for a header by its whole name. */
const ALL_HEADERS = never("a list of all headers");

/* Both tables are exhaustive, so a new key source or condition does not compile until it says what it needs. */

const OF_KEY_SOURCES: Record<KeySource["kind"], (name: string) => Need[]> = {
  ip: () => [],
  global: () => [],
  path: () => [],
  param: () => [],
  query: () => [],
  country: () => [COUNTRY],
  asn: () => [ASN],
  bearer: () => [CREDENTIALS],
  "basic-user": () => [CREDENTIALS],
  header: (name) => [header(name)],
  cookie: () => [COOKIES],
  body: () => [never("bodies")],
  jwt: () => [TOKEN],
};

const OF_CONDITIONS: Record<keyof Wanted, (condition: Condition) => Need[]> = {
  ip: () => [],
  query: () => [],
  country: () => [COUNTRY],
  asn: () => [ASN],
  verifiedBot: ({ verifiedBot = [] }) =>
    verifiedBot.map((kind) => (typeof kind === "string" ? BOT_CATEGORY : BOT)),
  header: (condition) =>
    condition.header?.map(({ name }) => (name.includes("*") ? ALL_HEADERS : header(name))) ?? [],
  cookie: () => [COOKIES],
};

/** What a log must record of a request for the rule to be judged on it. */
export function needsOf(rule: Rule): Need[] {
  const ofConditions = [...(rule.when ?? []), ...(rule.unless ?? [])].flatMap((condition) =>
    (Object.keys(condition) as (keyof Wanted)[])
      .filter((field) => condition[field] !== undefined)
      .flatMap((field) => OF_CONDITIONS[field](condition)),
  );
  return [...(rule.hosts ? [HOST] : []), ...ofConditions, ...(isCounting(rule) ? needsToCount(rule) : [])];
}

function needsToCount(rule: CountingRule): Need[] {
  const { keySources, planClaim, exceptResponses = [], policies } = rule;
  const needs = keySources.flatMap(({ kind, name = "" }) => OF_KEY_SOURCES[kind](name));
  if (planClaim) needs.push(TOKEN);
  if (countsAttempts(rule)) needs.push(STATUS);
  needs.push(
    ...exceptResponses.flatMap(({ headers = [] }) =>
      headers.map(({ name }) => (name.includes("*") ? ALL_HEADERS : responseHeader(name))),
    ),
  );
  if (policies.some(({ rate }) => hasSlots(rate))) needs.push(DURATION);
  if (isPaced(rule)) needs.push(never("the pace at which each download was read"));
  return needs;
}

import { hasSlots } from "../../algorithms/rate.ts";
import { patternsOf } from "../../rules/attempts.ts";
import type { Condition } from "../../rules/conditions.ts";
import type { KeySource } from "../../rules/key-sources.ts";
import { METHOD_HEADERS } from "../../rules/request.ts";
import type { Site } from "../../rules/route.ts";
import { countsAttempts, isCounting, isPaced, type Rule } from "../../rules/rule.ts";
import type { LogEntry } from "../logs/entry.ts";
import type { HeaderNames } from "../logs/packed.ts";

/** Something that a rule reads, and that a log may lack. */
export interface Need {
  /** This completes the sentence "The log lacks ...". */
  label: string;
  isMetBy(entry: LogEntry): boolean;
  headerName?: string;
  responseHeaderName?: string;
}

/** With no way to `read` it, this is something that no log has. */
function need(label: string, read?: (entry: LogEntry) => unknown, headerName?: string): Need {
  return { label, isMetBy: (entry) => read?.(entry) !== undefined, headerName };
}

const header = (name: string, label = `the header ${name}`) =>
  need(label, ({ headers }) => headers.get(name), name);
const responseHeader = (name: string): Need => ({
  ...need(`the response's header ${name}`, ({ responseHeaders }) => responseHeaders.get(name)),
  responseHeaderName: name,
});
/** A log can only be asked for a header by its whole name. */
const wholeName = (name: string, needOf: (name: string) => Need) =>
  name.includes("*") ? need("a list of all headers") : needOf(name);

export const HOST = need("the host (which --host can give)", ({ host }) => host);
const TOKEN = need("verified tokens");
const BOT = need("verified bots", ({ network }) => network.isVerifiedBot);
const BOT_CATEGORY = need("the categories of verified bots", ({ network }) => network.botCategory);

/** This is exhaustive, so a new key source or condition does not compile until it says what it needs. */
const NEEDS: Record<Exclude<KeySource["kind"] | keyof Condition, "header" | "verifiedBot">, Need[]> = {
  ip: [],
  global: [],
  host: [HOST],
  path: [],
  param: [],
  query: [],
  country: [need("the country", ({ network }) => network.country)],
  asn: [need("the ASN", ({ network }) => network.asn)],
  bearer: [header("authorization")],
  "basic-user": [header("authorization")],
  cookie: [header("cookie", "cookies")],
  body: [need("bodies")],
  jwt: [TOKEN],
};

/** What a log must record of a request for the rule to be judged on it. */
export function needsOf(rule: Rule): Need[] {
  const needs = rule.hosts ? [HOST] : [];
  needs.push(...[...(rule.when ?? []), ...(rule.unless ?? [])].flatMap(needsOfCondition));
  if (!isCounting(rule)) return needs;
  needs.push(
    ...rule.keySources.flatMap(({ kind, name = "" }) => (kind === "header" ? header(name) : NEEDS[kind])),
  );
  if (rule.planClaim) needs.push(TOKEN);
  if (countsAttempts(rule)) needs.push(need("the status", ({ status }) => status));
  for (const { headers = [], body } of patternsOf(rule)) {
    needs.push(...headers.map(({ name }) => wholeName(name, responseHeader)));
    if (body) needs.push(need("the responses' bodies"));
  }
  if (rule.costHeader) needs.push(responseHeader(rule.costHeader));
  if (rule.policies.some(({ rate }) => hasSlots(rate)))
    needs.push(need("durations", ({ durationMs }) => durationMs));
  if (isPaced(rule)) needs.push(need("the pace at which each download was read"));
  return needs;
}

/** Every header that a replay under this configuration may ask an entry for. */
export function headerNamesOf({ rules, settings: { trustedProxy } }: Site): HeaderNames {
  const needs = rules.flatMap(needsOf);
  const ofVisitor = [
    "cf-connecting-ip",
    "cf-connecting-ipv6",
    "x-forwarded-for",
    trustedProxy?.header ?? [],
  ].flat();
  const names = [...METHOD_HEADERS, ...ofVisitor, ...needs.flatMap(({ headerName }) => headerName ?? [])];
  return {
    headers: [...new Set(names.map((name) => name.toLowerCase()))],
    responseHeaders: [...new Set(needs.flatMap(({ responseHeaderName }) => responseHeaderName ?? []))],
  };
}

export const needsOfCondition = ({
  header: headers = [],
  verifiedBot = [],
  ...others
}: Condition): Need[] => [
  ...Object.entries(others).flatMap(([field, wanted]) => (wanted ? NEEDS[field as keyof typeof others] : [])),
  ...verifiedBot.map((kind) => (typeof kind === "string" ? BOT_CATEGORY : BOT)),
  ...headers.map(({ name }) => wholeName(name, header)),
];

import { MAX_KEYS_PER_RULE } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { sha256Hex } from "../sha256.ts";
import type { Match } from "./checks.ts";
import { KEY_SOURCES, type KeySource, labelOf } from "./key-sources.ts";
import type { Params } from "./pattern.ts";
import type { ParsedRequest } from "./request.ts";
import { type CountingRule, isKeyedByToken } from "./rule.ts";
import { NO_TOKEN, plansIn, type Token, tokensOf } from "./tokens.ts";

/**
 * The keys that a rule counts this request under: usually one, and none if the rule is to be skipped. Where the
 * request gives several values the origin may act on any, so each has a key. The formats are frozen.
 * Throws a 400, a 413 or a 503 if the rule needs a key that the request cannot give.
 */
export function matchesOf(rule: CountingRule, request: ParsedRequest, params: Params): Promise<Match[]> {
  return readMatches(rule, request, params).catch((error) => {
    // Shadow mode refuses nobody, not even for a key that cannot be read.
    if (error instanceof WeirError && rule.policies.every(({ shadow }) => shadow)) return [];
    throw error;
  });
}

/** Each token is read by itself, so that one user's key never gets the plan of another's token. */
async function readMatches(rule: CountingRule, request: ParsedRequest, params: Params): Promise<Match[]> {
  const matches = new Map<string, Match>();
  let needsAddress = false;
  for (const token of await tokensFor(rule, request)) {
    let keys = [""];
    for (const source of rule.keySources) {
      const { values, isMissing } = await readSource(source, request, params, token);
      if (isMissing && rule.onMissingKey === "reject") throw missingKey(source, token);
      needsAddress ||= isMissing && rule.onMissingKey === "ip";
      if (keys.length * values.length > MAX_KEYS_PER_RULE) throw tooManyKeys([source]);
      const parts = await Promise.all(values.map((value) => partOf(source, value)));
      keys = keys.flatMap((start) => parts.map((part) => (start ? `${start}|${part}` : part)));
      if (keys.length === 0) break;
    }
    const plans = rule.planClaim ? plansIn(token, rule.planClaim) : [];
    for (const key of keys)
      matches.set(key, { rule, key, plans: plans.concat(matches.get(key)?.plans ?? []) });
    // If such a token skipped the rule, an outage of the key server would switch the limit off.
    needsAddress ||= token.isUnjudged === true && isKeyedByToken(rule);
  }
  if (matches.size > MAX_KEYS_PER_RULE) throw tooManyKeys(rule.keySources);
  // Strangers share the address's key, so it gets no plan.
  return [...(needsAddress ? [{ rule, key: request.visitor.key }] : []), ...matches.values()];
}

/** A rule that takes only its plan from a token turns nobody away over one. */
function tokensFor(rule: CountingRule, request: ParsedRequest): Token[] | Promise<Token[]> {
  if (isKeyedByToken(rule)) return tokensOf(request);
  return rule.planClaim ? tokensOf(request).catch(() => [NO_TOKEN]) : [NO_TOKEN];
}

/** The sources of a rule's key for which this request has no value. One that cannot be read is not missing. */
export async function missingSourcesOf(rule: CountingRule, request: ParsedRequest, params: Params) {
  const [token = NO_TOKEN] = isKeyedByToken(rule) ? await tokensOf(request).catch(() => []) : [];
  const found = await Promise.all(
    rule.keySources.map((source) => readSource(source, request, params, token).catch(() => undefined)),
  );
  return rule.keySources.filter((_source, at) => found[at]?.isMissing);
}

/** Returns a source's distinct values, without the empty ones, and whether some origin would find none. */
async function readSource(source: KeySource, request: ParsedRequest, params: Params, token: Token) {
  const { read, isPublic } = KEY_SOURCES[source.kind];
  const found = await read(request, source.name ?? "", params, token);
  const values = [...new Set(found.map((value = "") => (isPublic ? value : value.trim())))].filter(Boolean);
  return { values, isMissing: values.length === 0 || found.includes(undefined) };
}

export async function partOf(source: KeySource, value: string): Promise<string> {
  if (source.kind === "global") return "global";
  return `${labelOf(source)}:${KEY_SOURCES[source.kind].isPublic?.(value) ? value : await sha256Hex(value)}`;
}

const TOO_MANY = `its values make more than ${MAX_KEYS_PER_RULE} keys`;
const tooManyKeys = (sources: KeySource[]) =>
  new WeirError(400, `${sources.map(labelOf).join("|")}: ${TOO_MANY}`);

function missingKey(source: KeySource, { fault, isUnjudged }: Token): WeirError {
  if (source.kind !== "jwt") return new WeirError(400, `${labelOf(source)}: this request must have one`);
  const cause = fault ?? "the token has no such claim that is text or an integer";
  return new WeirError(isUnjudged ? 503 : 400, `${labelOf(source)}: ${cause}`);
}

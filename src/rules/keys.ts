import { MAX_KEYS_PER_RULE } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { sha256Hex } from "../sha256.ts";
import type { Match } from "./checks.ts";
import { canStandInKey } from "./claim-keys.ts";
import { type KeySource, labelOf, READERS } from "./key-sources.ts";
import type { Params } from "./pattern.ts";
import { type CountingRule, isKeyedByToken, readsTokens } from "./rule.ts";
import { claimOf, NO_TOKEN, plansIn, type Token } from "./tokens.ts";
import type { Visit } from "./visit.ts";
import { addressKey } from "./visitor.ts";

/**
 * The keys that a rule counts this visit under: usually one, and none if the rule is to be skipped. Where the
 * request gives several values the origin may act on any, so each has a key. The formats are frozen.
 * Throws a 400, a 413 or a 503 if the rule needs a key that the visit cannot give.
 */
export async function matchesOf(rule: CountingRule, visit: Visit, params: Params): Promise<Match[]> {
  try {
    return await readMatches(rule, visit, params);
  } catch (error) {
    // Shadow mode refuses nobody, not even for a key that cannot be read.
    if (error instanceof WeirError && rule.policies.every(({ shadow }) => shadow)) return [];
    throw error;
  }
}

/** Most rules count by address, or count everybody together. Their keys need no reading, and so no promises. */
export function plainMatchesOf(rule: CountingRule, { client }: Visit): Match[] | undefined {
  const kind = rule.keySources.length === 1 && !rule.planClaim && rule.keySources[0]?.kind;
  if (kind === "ip") return [{ rule, key: addressKey(client.group) }];
  return kind === "global" ? [{ rule, key: "global" }] : undefined;
}

/** Each token is read by itself, so that one user's key never gets the plan of another's token. */
async function readMatches(rule: CountingRule, visit: Visit, params: Params): Promise<Match[]> {
  const matches = new Map<string, Match>();
  let needsAddress = false;
  for (const token of readsTokens(rule) ? await tokensFor(rule, visit) : [NO_TOKEN]) {
    const { keys, isMissing } = await readKeys(rule, visit, params, token);
    const plans = rule.planClaim ? plansIn(token, rule.planClaim) : [];
    for (const key of keys)
      matches.set(key, { rule, key, plans: plans.concat(matches.get(key)?.plans ?? []) });
    // If such a token skipped the rule, an outage of the key server would switch the limit off.
    const mustCount = token.isUnjudged === true && isKeyedByToken(rule);
    needsAddress ||= mustCount || (isMissing && rule.onMissingKey === "ip");
  }
  if (matches.size > MAX_KEYS_PER_RULE) throw tooManyKeys(rule.keySources.map(labelOf).join("|"));
  // Strangers share the address's key, so it gets no plan.
  return [...(needsAddress ? [{ rule, key: addressKey(visit.client.group) }] : []), ...matches.values()];
}

/** The sources of a rule's key for which this visit has no value. One that cannot be read is not missing. */
export async function missingSourcesOf(
  rule: CountingRule,
  visit: Visit,
  params: Params,
): Promise<KeySource[]> {
  const [token = NO_TOKEN] = isKeyedByToken(rule) ? await visit.tokens.catch(() => []) : [];
  const found = await Promise.all(
    rule.keySources.map((source) => readSource(source, visit, params, token).catch(() => undefined)),
  );
  return rule.keySources.filter((_source, at) => found[at]?.isMissing);
}

/** A rule that takes only its plan from a token turns nobody away over one. */
function tokensFor(rule: CountingRule, visit: Visit): Promise<Token[]> {
  return isKeyedByToken(rule) ? visit.tokens : visit.tokens.catch(() => [NO_TOKEN]);
}

async function readKeys(rule: CountingRule, visit: Visit, params: Params, token: Token) {
  let combinations: string[][] = [[]];
  let isMissing = false;
  for (const source of rule.keySources) {
    const found = await readSource(source, visit, params, token);
    if (found.isMissing && rule.onMissingKey === "reject") throw missingKey(source, token);
    isMissing ||= found.isMissing;
    if (combinations.length * found.values.length > MAX_KEYS_PER_RULE) throw tooManyKeys(labelOf(source));
    const parts = await Promise.all(found.values.map((value) => partOf(source, value)));
    combinations = combinations.flatMap((earlier) => parts.map((part) => [...earlier, part]));
    if (combinations.length === 0) break;
  }
  return { keys: combinations.map((parts) => parts.join("|")), isMissing };
}

const tooManyKeys = (label: string) =>
  new WeirError(400, `${label}: its values make more than ${MAX_KEYS_PER_RULE} keys`);

function missingKey(source: KeySource, { fault, isUnjudged }: Token): WeirError {
  const label = labelOf(source);
  if (source.kind !== "jwt") return new WeirError(400, `${label}: this request must have one`);
  const cause = fault ?? "the token has no such claim that is text or an integer";
  return new WeirError(isUnjudged ? 503 : 400, `${label}: ${cause}`);
}

/** Returns a source's distinct values, without the empty ones, and whether some origin would find none. */
async function readSource({ kind, name = "" }: KeySource, visit: Visit, params: Params, token: Token) {
  if (kind === "global") return { values: [""], isMissing: false };
  if (kind === "jwt") {
    const claim = claimOf(token, name);
    return { values: claim === undefined ? [] : [claim], isMissing: claim === undefined };
  }
  const found = await READERS[kind].read(visit, name, params);
  const values = [...new Set(found.map((value) => value?.trim() ?? ""))].filter(Boolean);
  return { values, isMissing: values.length === 0 || found.includes(null) };
}

export async function partOf(source: KeySource, value: string): Promise<string> {
  if (source.kind === "global") return "global";
  const isPlain = source.kind === "jwt" ? canStandInKey(value) : READERS[source.kind].isPublic;
  return `${labelOf(source)}:${isPlain ? value : await sha256Hex(value)}`;
}

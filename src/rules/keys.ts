import { MAX_KEYS_PER_RULE } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { sha256Hex } from "../sha256.ts";
import { addressKey } from "./client.ts";
import { type KeySource, labelOf, READERS } from "./key-sources.ts";
import type { Params } from "./pattern.ts";
import type { CountingRule } from "./rule.ts";
import type { Visit } from "./visit.ts";

/**
 * The keys that a rule counts this visit under: usually one, and none if the rule is to be skipped. Where the
 * request gives several values the origin may act on any, so each has a key. The formats are frozen.
 * Throws a 400 or a 413 if the rule needs a key that the visit cannot give.
 */
export async function keysOf(rule: CountingRule, visit: Visit, params: Params): Promise<string[]> {
  try {
    return await readKeys(rule, visit, params);
  } catch (error) {
    // Shadow mode refuses nobody, not even for a key that cannot be read.
    if (error instanceof WeirError && rule.policies.every(({ shadow }) => shadow)) return [];
    throw error;
  }
}

/** Most rules count by address, or count everybody together. Their keys need no reading, and so no promises. */
export function plainKeysOf({ keySources }: CountingRule, { client }: Visit): string[] | undefined {
  const kind = keySources.length === 1 && keySources[0]?.kind;
  if (kind === "ip") return [addressKey(client.group)];
  return kind === "global" ? ["global"] : undefined;
}

async function readKeys(rule: CountingRule, visit: Visit, params: Params): Promise<string[]> {
  let combinations: string[][] = [[]];
  let isMissing = false;
  for (const source of rule.keySources) {
    const found = await readSource(source, visit, params);
    if (found.isMissing && rule.onMissingKey === "reject")
      throw new WeirError(400, `${labelOf(source)}: this request must have one`);
    isMissing ||= found.isMissing;
    if (combinations.length * found.values.length > MAX_KEYS_PER_RULE)
      throw new WeirError(400, `${labelOf(source)}: its values make more than ${MAX_KEYS_PER_RULE} keys`);
    const parts = await Promise.all(found.values.map((value) => partOf(source, value)));
    combinations = combinations.flatMap((earlier) => parts.map((part) => [...earlier, part]));
    if (combinations.length === 0) break;
  }
  const keys = combinations.map((parts) => parts.join("|"));
  return isMissing && rule.onMissingKey === "ip" ? [addressKey(visit.client.group), ...keys] : keys;
}

/** Returns a source's distinct values, without the empty ones, and whether some origin would find none. */
async function readSource({ kind, name = "" }: KeySource, visit: Visit, params: Params) {
  if (kind === "global") return { values: [""], isMissing: false };
  const found = await READERS[kind].read(visit, name, params);
  const values = [...new Set(found.map((value) => value?.trim() ?? ""))].filter(Boolean);
  return { values, isMissing: values.length === 0 || found.includes(null) };
}

async function partOf(source: KeySource, value: string): Promise<string> {
  if (source.kind === "global") return "global";
  return `${labelOf(source)}:${READERS[source.kind].isPublic ? value : await sha256Hex(value)}`;
}

import { shareOf } from "../algorithms/algorithms.ts";
import type { RatedPolicy } from "./policy.ts";

/**
 * The shard that a request asks, by `shardPick`, a random number from 0 up to 1. One object serves about 1,000 calls a
 * second, so a larger rate is split over several.
 */
export function shardOf(policy: RatedPolicy, key: string, shards: number, shardPick: number) {
  const index = Math.floor(shardPick * shards);
  const rate = shareOf(policy.rate, index, shards);
  const overdraft = Math.floor(((policy.overdraft ?? 0) + shards - 1 - index) / shards) || undefined;
  return { key: `${key}:${index}`, policy: { ...policy, rate, overdraft } };
}

import type { RatedPolicy } from "./policy.ts";

/**
 * One object serves about 1,000 calls a second, so a larger rate is split over several and each request asks one
 * at random: `draw` is from 0 up to 1. The shares add up to exactly the whole.
 */
export function shardOf(
  policy: RatedPolicy,
  key: string,
  shards: number,
  draw: number,
): { key: string; policy: RatedPolicy } {
  if (shards === 1) return { key, policy };
  const index = Math.floor(draw * shards);
  return { key: `${key}:${index}`, policy: shareOf(policy, index, shards) };
}

function shareOf(policy: RatedPolicy, index: number, shards: number): RatedPolicy {
  const { rate } = policy;
  const split = (permits: number) => Math.floor(permits / shards) + (index < permits % shards ? 1 : 0);
  if (rate.algorithm !== "token-bucket") return { ...policy, rate: { ...rate, limit: split(rate.limit) } };
  // A longer period divides the rate evenly, whatever the limit.
  return { ...policy, rate: { ...rate, periodMs: rate.periodMs * shards, burst: split(rate.burst) } };
}

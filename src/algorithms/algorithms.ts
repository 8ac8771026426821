import type { Algorithm } from "./algorithm.ts";
import { concurrency } from "./concurrency.ts";
import { fixedWindow } from "./fixed-window.ts";
import { type AlgorithmName, hasSlots, type Misfit, type PartialRate, type Rate } from "./rate.ts";
import { slidingWindow } from "./sliding-window.ts";
import { smooth } from "./smooth.ts";
import { tokenBucket } from "./token-bucket.ts";

const ALGORITHMS: Record<AlgorithmName, Algorithm> = {
  "token-bucket": tokenBucket,
  "sliding-window": slidingWindow,
  "fixed-window": fixedWindow,
  smooth,
  concurrency,
};

export function algorithmOf({ algorithm }: Pick<Rate, "algorithm">): Algorithm {
  // One check asks this a dozen times. Comparing with the usual name is quicker than looking it up.
  return algorithm === "token-bucket" ? tokenBucket : ALGORITHMS[algorithm];
}

/** The length of the period at a given time, since months differ. */
export function periodMsAt(rate: Rate, atMs: number): number {
  return algorithmOf(rate).periodMsAt?.(rate, atMs) ?? (rate.periodMs as number);
}

export const canLend = (rate: Rate) => algorithmOf(rate).guessResetMs !== undefined;

/** Whether one count can serve both rates, and go back and forth between them without forgetting anything. */
export function countsAlike(a: Rate, b: Rate): boolean {
  if (a.algorithm !== b.algorithm || a.scope !== b.scope) return false;
  return algorithmOf(a).countsAlike?.(a, b) ?? a.periodMs === b.periodMs;
}

/** Fills in what `partial` leaves out, from `base` where it has a say and from the defaults otherwise. */
export function completeRate(
  partial: PartialRate,
  base: Rate | Pick<Rate, "algorithm" | "scope">,
): Rate | Misfit {
  const { algorithm = base.algorithm, scope = base.scope } = partial;
  for (const [owner, { ownFields }] of Object.entries(ALGORITHMS)) {
    const stray = Object.entries(ownFields).find(
      ([name]) => partial[name as keyof PartialRate] !== undefined,
    );
    if (!stray || owner === algorithm) continue;
    return {
      field: stray[1],
      cause: `applies only to algorithm "${owner}", and this rate's is "${algorithm}"`,
    };
  }
  const lendsPeriod = "periodMs" in base && !hasSlots(base) && algorithm !== "concurrency";
  const { periodMs = lendsPeriod ? base.periodMs : 0 } = partial;
  if (!periodMs && algorithm !== "concurrency") return { field: "period", cause: "this field is required" };
  if (typeof periodMs === "string" && algorithm !== "fixed-window" && algorithm !== "concurrency") {
    const cause = `"${periodMs}" needs algorithm "fixed-window"; for ${algorithm} write days, such as "30d"`;
    return { field: "period", cause };
  }
  const replaced = "limit" in base && base.algorithm === algorithm ? base : undefined;
  return ALGORITHMS[algorithm].complete({ ...partial, periodMs, scope }, replaced);
}

/** The part of a rate that falls to one of its shards. The parts add up to exactly the whole. */
export function shareOf(rate: Rate, index: number, shards: number): Rate {
  const split = (permits: number) => Math.floor(permits / shards) + (index < permits % shards ? 1 : 0);
  return algorithmOf(rate).share?.(rate, shards, split) ?? { ...rate, limit: split(rate.limit) };
}

import { periodMsAt } from "../algorithms/algorithms.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { inUse, remaining, resetMs } from "../algorithms/room.ts";
import type { Bucket } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { leasedPermits } from "./leased.ts";
import type { Figures } from "./protocol.ts";

/** A slot may come back at any moment, so no advice about slots is longer than this. */
export const SLOT_ADVICE_MS = 1000;

export function figuresOf({ topUps }: KeyState, bucket: Bucket, nowMs: number): Required<Figures> {
  const { policy, usage, drawn, leases } = bucket;
  return {
    limit: usage.rate.limit,
    periodMs: periodMsAt(usage.rate, nowMs),
    used: Math.max(0, inUse(usage) + drawn - (leases.length === 0 ? 0 : leasedPermits(bucket))),
    remaining: remaining(usage) + topUps.balanceOf(policy),
    resetMs: Math.min(resetMs(usage, nowMs), hasSlots(usage.rate) ? SLOT_ADVICE_MS : Infinity),
  };
}

import { longestMs } from "../algorithms/calendar.ts";
import { windowOf } from "../algorithms/count.ts";
import type { FixedWindowRate, Rate } from "../algorithms/rate.ts";
import { MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { type Bucket, clientUnder, isIdle } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { ALL_POLICIES, type BucketRef } from "./protocol.ts";

/*
 * Which plan and anchor a key is under: those stored for it, or else those that the command names, or else those that
 * were last named. A check always says which plan it means, but a command that corrects or reads a bucket may not.
 */

export interface Named {
  plan?: string;
  anchor?: string;
  untilMs: number;
}

const DAY_MS = 24 * 60 * 60 * 1000;

export function planInForce(state: KeyState, ref: BucketRef, nowMs: number): string | undefined {
  const stated = state.override("plan", ALL_POLICIES)?.value ?? ref.plan;
  if (stated !== undefined) return stated;
  // Each client of a key may have been given a plan of its own, so a client's bucket has the first say.
  const inUse = ref.rate && rateInUse(state, ref, ref.rate, nowMs);
  if (inUse?.scope === "per-client" && inUse.plan) return inUse.plan;
  return lastNamedPlan(state, ref.policy, nowMs) ?? inUse?.plan;
}

/** The plan that was last named under the policy, or else under any. */
export function lastNamedPlan(state: KeyState, policy: string, nowMs: number): string | undefined {
  const all = [...state.named.values(), state.named.get(policy)];
  return all.findLast((named) => named?.plan !== undefined && lasts(state, named, nowMs))?.plan;
}

/** The rate with its windows counted from the key's own anchor. A caller who leaves that out cannot move them. */
export function withAnchor(
  state: KeyState,
  ref: BucketRef,
  rate: FixedWindowRate,
  nowMs: number,
): FixedWindowRate {
  // A billing instant says when months begin. It has no say over a day that states when it begins itself.
  if ((rate.timeZone || rate.anchor) && longestMs(rate.periodMs) <= DAY_MS) return rate;
  const stored = state.override("anchor", ALL_POLICIES);
  if (stored) return { ...rate, anchor: stored.value };
  const anchor = ref.anchor ?? lastAnchor(state, ref, rate, nowMs);
  return anchor ? { ...rate, anchor, isAnchorFromCheck: true } : rate;
}

function lastAnchor(state: KeyState, ref: BucketRef, rate: Rate, nowMs: number): string | undefined {
  const inUse = rateInUse(state, ref, rate, nowMs) as FixedWindowRate | undefined;
  if (inUse?.isAnchorFromCheck) return inUse.anchor;
  const named = state.named.get(ref.policy);
  return named && lasts(state, named, nowMs) ? named.anchor : undefined;
}

/** The rate of the bucket, if an earlier command chose it and the bucket is still in use. */
function rateInUse(state: KeyState, ref: BucketRef, like: Rate, nowMs: number): Rate | undefined {
  const known = state.find(ref.policy, clientUnder(like, ref));
  const rate = known?.count.rate;
  return rate && (rate.plan || "isAnchorFromCheck" in rate) && !isIdle(known, nowMs) ? rate : undefined;
}

/** What is named lasts through the next window, whose first call may be a charge that names nothing. */
export function noteNamed(state: KeyState, ref: BucketRef, { policy, count }: Bucket): void {
  const { named } = state;
  const known = named.get(policy);
  const { plan = known?.plan, anchor = known?.anchor } = ref;
  const window = ref.plan || ref.anchor ? windowOf(count) : undefined;
  const untilMs = window ? window.endMs + longestMs(count.rate.periodMs) : (known?.untilMs ?? 0);
  if (known && known.plan === plan && known.anchor === anchor && known.untilMs === untilMs) return;
  named.delete(policy);
  named.set(policy, { plan, anchor, untilMs });
  if (named.size > MAX_POLICIES_PER_KEY) named.delete(named.keys().next().value as string);
  state.markChanged();
}

/** A wrong plan would cost a key its top-ups or spoil its bill, and its checks' plan must still be known when its stored rate ends. */
export const lasts = ({ overrides, histories }: KeyState, { untilMs }: Named, nowMs: number) =>
  nowMs < untilMs || histories.size > 0 || overrides.some(({ kind }) => kind === "topUps" || kind === "rate");

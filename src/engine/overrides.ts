import type { Rate } from "../algorithms/rate.ts";
import { followRate } from "./history.ts";
import type { KeyState } from "./key-state.ts";
import { lastNamedPlan } from "./plans.ts";
import { ALL_POLICIES, type BucketRef } from "./protocol.ts";
import { balanceChanged, endOf, restoreTopUps, type TopUp } from "./top-ups.ts";

/* What sets a key apart from its policies, and how that ends. admin.ts has the commands that set it. */

interface Kinds {
  /** `ownRate` is the policy's own as it was last heard, which takes over at the end. */
  rate: { rate: Rate; ownRate?: Rate };
  plan: PlanOrAnchor;
  anchor: PlanOrAnchor;
  /** Its end is that of the first top-up. */
  topUps: { topUps: readonly TopUp[] };
  block: unknown;
  pause: unknown;
}

interface PlanOrAnchor {
  value: string;
  /** The value without an end that this one interrupts, as a trial does. */
  after?: string;
  /** The policies that have plans, whose buckets change rate when a plan ends. */
  ownRates: BucketRef[];
}

/** A plan, an anchor and some blocks are on `ALL_POLICIES`. An end that never comes is `Infinity`. */
export type Override<Kind extends keyof Kinds = keyof Kinds> = {
  [Name in Kind]: { kind: Name; policy: string; endsAtMs: number } & Kinds[Name];
}[Kind];

export const ofKind = <Kind extends keyof Kinds>({ overrides }: KeyState, kind: Kind) =>
  overrides.filter((one) => one.kind === kind) as Override<Kind>[];

/** When each part of an override ends. */
export function endTimesOf(override: Override): number[] {
  if (override.kind === "topUps") return override.topUps.map(endOf);
  return "after" in override && override.after ? [override.endsAtMs, Infinity] : [override.endsAtMs];
}

/**
 * Ends the overrides whose time is up. A rate or a plan ends as of its own time, so it refills nothing after that.
 * A block or a pause that is over binds nobody, and is left for `forgetIdle`.
 */
export function endOverrides(state: KeyState, nowMs: number): void {
  if (state.overrides.every(({ endsAtMs }) => endsAtMs > nowMs)) return;
  const ended = <Kind extends keyof Kinds>(kind: Kind) =>
    ofKind(state, kind).filter(({ endsAtMs }) => endsAtMs <= nowMs);
  for (const { kind, ownRates, endsAtMs } of [...ended("anchor"), ...ended("plan")])
    endPlanOrAnchor(state, kind, ownRates, endsAtMs);
  for (const { policy, ownRate, endsAtMs } of ended("rate")) {
    state.dropOverride("rate", policy);
    applyRate(state, { policy, rate: ownRate }, endsAtMs);
  }
  for (const { policy } of ended("topUps")) restoreTopUps(state, policy, [], nowMs);
}

/** What was interrupted comes back. Without that, the buckets of `policies` go to the plan that was last named. */
export function endPlanOrAnchor(
  state: KeyState,
  kind: "plan" | "anchor",
  policies: BucketRef[],
  atMs: number,
): void {
  const value = state.override(kind, ALL_POLICIES)?.after;
  if (value) state.setOverride({ kind, policy: ALL_POLICIES, value, endsAtMs: Infinity, ownRates: [] });
  else state.dropOverride(kind);
  for (const ref of policies) {
    const policy = state.spell(ref.policy);
    applyRate(state, { ...ref, policy, plan: lastNamedPlan(state, policy, atMs) ?? "" }, atMs);
  }
}

/** Brings all of a policy's buckets under the rate in force at `atMs`, if there is one. */
export function applyRate(state: KeyState, ref: BucketRef, atMs: number): void {
  if (!state.rateInForce(ref, atMs)) return;
  for (const { client } of state.buckets(ref.policy)) state.adoptRate(state.view({ ...ref, client }, atMs));
  for (const client of state.histories.get(ref.policy)?.latest.keys() ?? [])
    followRate(state, { ...ref, client }, client, atMs);
  balanceChanged(state, atMs);
}

import { algorithmOf } from "../algorithms/algorithms.ts";
import { longestMs } from "../algorithms/calendar.ts";
import { hasSlots, type Rate } from "../algorithms/rate.ts";
import type { BucketRef, Check } from "../engine/protocol.ts";

/** A named rate, and what happens around it. */
export interface Policy {
  name: string;
  /** This is absent for a policy that is only a name, whose rate is stored with the key. */
  rate?: Rate;
  plans?: Rate[];
  blockForMs?: number;
  leaseMs?: number;
  overdraft?: number;
  historyMs?: number;
  shadow: boolean;
  onError: Check["onError"];
}

export type RatedPolicy = Policy & { rate: Rate };

/** Of the named plans that a policy lists, returns the one that grants most in the long run, and then most at once. */
export function mostGenerousPlan({ plans = [] }: Policy, names: string[]): string | undefined {
  const flowOf = (rate: Rate) => (hasSlots(rate) ? 0 : rate.limit / longestMs(rate.periodMs));
  const capacityOf = (rate: Rate) => algorithmOf(rate).capacity(rate);
  return plans
    .filter(({ plan = "" }) => names.includes(plan))
    .sort((a, b) => flowOf(b) - flowOf(a) || capacityOf(b) - capacityOf(a))[0]?.plan;
}

type Terms = Pick<BucketRef, "client" | "plan" | "anchor">;

/** Names a bucket under a policy. A plan or an anchor that means nothing to the policy is left out. */
export function bucketUnder(
  policy: Policy,
  { key, client, plan, anchor }: Terms & { key?: string },
): BucketRef {
  const { name, rate, plans } = policy;
  const history = historyUnder(policy, key);
  return {
    policy: name,
    rate,
    client,
    plans,
    plan: plans && plan,
    anchor: anchorUnder(rate, anchor),
    history,
  };
}

export function bucketOf({ policy, rate, client, plans, plan, anchor, history }: BucketRef): BucketRef {
  return { policy, rate, client, plans, plan, anchor, history };
}

/** Makes a check under a policy. Fields that are left undefined are not sent to the object. */
export function checkUnder(
  policy: Policy,
  asked: Pick<Check, "key" | "cost" | "maxWaitMs" | "id"> & Terms,
): Check {
  const { name, rate, plans, blockForMs, leaseMs, overdraft, shadow, onError } = policy;
  const { key, cost, maxWaitMs, client, id, plan, anchor } = asked;
  return {
    policy: name,
    rate,
    key,
    cost,
    maxWaitMs: maxWaitMs || undefined,
    client,
    id,
    plans,
    plan: plans && (plan ?? ""),
    anchor: anchorUnder(rate, anchor),
    history: historyUnder(policy, key),
    blockForMs,
    shadow: shadow || undefined,
    onError,
    leaseMs,
    overdraft,
  };
}

const historyUnder = ({ historyMs: keepMs }: Policy, key: string | undefined) =>
  keepMs && key !== undefined ? { key, keepMs } : undefined;

/** A policy that is only a name may have a fixed window stored. */
const anchorUnder = (rate: Rate | undefined, anchor: string | undefined) =>
  !rate || rate.algorithm === "fixed-window" ? anchor : undefined;

import { isIdle, leasedOf, refilled, refunded, withCount } from "./bucket.ts";
import { EVERY_POLICY, type Key } from "./key.ts";

import { isSameRate } from "./rate-change.ts";
import { type BucketRef, Doubt, hasSlots, orNull, type PartialRate, type Rate, Rejection } from "./terms.ts";

/* The operations that change a key's treatment, and what they answer. */

const TOP_UP_ID_MS = 35 * 86_400_000;
/** A waiter whose time has come may still be on its way to ask about pauses, for this long. */
const ASKING_MS = 2000;

/** The configured policies, under whose rates an answer shows their buckets. */
type Inspecting = { policies?: BucketRef[] };
type Lasting = Inspecting & { durationMs: number | null };

const endOf = (key: Key, { durationMs }: Lasting) => key.nowMs + (durationMs ?? Infinity);
const orNone = <Item>(items: Item[]) => (items.length > 0 ? items : undefined);

export function overridesOf(key: Key) {
  const { plan, anchor, nowMs } = key;
  return {
    rates: Array.from(key.rates, ([policy, { rate, endsAtMs }]) => ({
      policy,
      rate,
      endsAtMs: orNull(endsAtMs),
    })),
    blocks: [...key.blocks]
      .filter(([, endsAtMs]) => endsAtMs > nowMs)
      .map(([policy, endsAtMs]) => ({
        policy: policy === EVERY_POLICY ? null : policy,
        endsAtMs: orNull(endsAtMs),
        lockout: undefined,
      })),
    plan: plan && { name: plan.value, endsAtMs: orNull(plan.endsAtMs), after: plan.after },
    anchor: anchor && { from: anchor.value, endsAtMs: orNull(anchor.endsAtMs), after: anchor.after },
    topUps: orNone(
      [...key.topUps.byPolicy].flatMap(([policy, lots]) =>
        lots.map(({ permits, endsAtMs }) => ({ policy, permits, endsAtMs: orNull(endsAtMs) })),
      ),
    ),
  };
}

export function inspect(key: Key, { policies = [] }: Inspecting) {
  const { nowMs } = key;
  const overrides = overridesOf(key);
  const buckets = Array.from(key.buckets.values(), (bucket) => {
    const { policy, client } = bucket;
    const ref = policies.find((one) => one.policy === policy);
    const viewed = ref && key.view({ ...ref, client });
    return viewed?.client === client ? viewed : refilled(bucket, nowMs);
  });
  const lockouts = buckets
    .filter(({ lockout }) => lockout.untilMs > nowMs)
    .map(({ policy, client, lockout }) => ({
      policy,
      client: client || undefined,
      endsAtMs: lockout.untilMs,
      lockout: true,
    }));
  return {
    ...overrides,
    blocks: [...overrides.blocks, ...lockouts],
    buckets: buckets
      .filter(({ count, lockout }) => count.resetMs > 0 || lockout.untilMs > nowMs)
      .map((bucket) => ({
        policy: bucket.policy,
        client: bucket.client || undefined,
        rate: bucket.count.rate,
        ...key.figuresOf(bucket),
        leased: leasedOf(bucket) || undefined,
      })),
    pauses: orNone(
      Array.from(key.pauses, ([policy, endsAtMs]) => ({ policy, endsAtMs })).filter(
        ({ endsAtMs }) => endsAtMs > nowMs,
      ),
    ),
  };
}

export function block(key: Key, command: { policy?: string } & Lasting) {
  key.blocks.set(command.policy ?? EVERY_POLICY, endOf(key, command));
  return inspect(key, command);
}

const isUnder = (policy: string | undefined) => (other: string) => policy === undefined || policy === other;

export function unblock(key: Key, command: Inspecting & { policy?: string }) {
  const { policy } = command;
  for (const stops of [key.blocks, key.pauses])
    for (const name of [...stops.keys()].filter(isUnder(policy))) stops.delete(name);
  for (const bucket of key.buckets.values())
    if (isUnder(policy)(bucket.policy)) key.put({ ...bucket, lockout: { ...bucket.lockout, untilMs: 0 } });
  return inspect(key, command);
}

export function lift(key: Key, command: Inspecting & { only: string } & Partial<BucketRef>) {
  const { only, policy = EVERY_POLICY, client = "" } = command;
  if (only === "lockout")
    key.forget((one) => one === key.find(policy, client) && one.lockout.untilMs > key.nowMs);
  else (only === "block" ? key.blocks : key.pauses).delete(policy);
  return inspect(key, command);
}

function forgetUsage(key: Key, policy: string | undefined): void {
  key.forget((bucket) => isUnder(policy)(bucket.policy));
  for (const [name, { grant }] of key.receipts) if (isUnder(policy)(grant.policy)) key.receipts.delete(name);
}

export function reset(key: Key, command: Inspecting & { policy?: string }) {
  forgetUsage(key, command.policy);
  return unblock(key, command);
}

export function setRate(
  key: Key,
  command: BucketRef & Lasting & { partial: PartialRate | null; ifAbsent: boolean; reset: boolean },
) {
  const { policy, partial } = command;
  const stored = key.rates.get(policy);
  const [inUse, ...others] = key
    .bucketsOf(policy)
    .flatMap((bucket) => (isIdle(bucket, key.nowMs) ? [] : bucket.count.rate));
  if (!command.rate && !stored && inUse && !others.every((other) => isSameRate(other, inUse)))
    throw new Doubt("an inline policy's buckets have several rates, and any may be taken for its own");
  const ownRate = key.ownRate(command) ?? (stored ? stored.ownRate : inUse);
  const rate = partial && completed(partial, stored?.rate ?? ownRate, ownRate);
  if (rate && command.rate && hasSlots(rate) !== hasSlots(command.rate)) throw new Rejection(400);
  if (stored && command.ifAbsent) return { applied: false, rate: stored.rate };

  if (rate) key.rates.set(policy, { rate, endsAtMs: endOf(key, command), ownRate });
  else key.rates.delete(policy);
  if (command.reset) forgetUsage(key, policy);
  key.adoptAll({ policy, rate: ownRate });
  return { applied: true, rate: key.rateInForce(command) ?? null };
}

/** Fills in a rate as docs/api.md says, from the one that it replaces. */
function completed(partial: PartialRate, replaced: Rate | undefined, own: Rate | undefined): Rate {
  const { limit, algorithm = replaced?.algorithm ?? "sliding-window" } = partial;
  const { periodMs = hasSlots(replaced) || algorithm === "concurrency" ? undefined : replaced?.periodMs } =
    partial;
  const like = replaced?.algorithm === algorithm ? replaced : undefined;
  const common = { algorithm, limit, scope: partial.scope ?? replaced?.scope ?? "overall" };
  const ownersOfFields = [
    partial.burst && "token-bucket",
    (partial.timeZone || partial.anchor || typeof periodMs === "string") && "fixed-window",
    (partial.maxBurstMs ?? partial.warmupMs ?? partial.coldFactor) !== undefined && "smooth",
    partial.maxHoldMs && "concurrency",
  ];
  if (ownersOfFields.some((owner) => owner && owner !== algorithm)) throw new Rejection(400);
  if (algorithm === "concurrency") {
    if (periodMs && periodMs !== partial.maxHoldMs) throw new Rejection(400);
    return { ...common, periodMs: partial.maxHoldMs ?? like?.periodMs ?? 600_000 };
  }
  if (!periodMs) throw new Rejection(400);
  if (algorithm === "token-bucket") {
    // A burst that was scaled from the policy's own is scaled from that again.
    const isScaled = like && own?.burst && own.burst !== own.limit && like.burst === scaledBurst(own, like);
    return {
      ...common,
      periodMs,
      burst: partial.burst ?? scaledBurst(isScaled ? own : like, { ...common, periodMs }),
    };
  }
  if (algorithm === "fixed-window")
    return {
      ...common,
      periodMs,
      timeZone: partial.timeZone ?? like?.timeZone,
      anchor: partial.anchor ?? like?.anchor,
    };
  if (algorithm === "sliding-window") return { ...common, periodMs };
  const kept = partial.algorithm ? undefined : like;
  return {
    ...common,
    periodMs,
    maxBurstMs: partial.maxBurstMs ?? kept?.maxBurstMs ?? 1000,
    warmupMs: partial.warmupMs ?? (partial.maxBurstMs === undefined ? kept?.warmupMs : 0) ?? 0,
    coldFactor: partial.coldFactor ?? kept?.coldFactor ?? 3,
  };
}

/** A burst of a rate's own grows or shrinks with the rate. */
function scaledBurst(before: Rate | undefined, after: Rate): number {
  if (!before?.burst || before.burst === before.limit) return after.limit;
  const speedOf = ({ limit, periodMs }: Rate) => limit / (periodMs as number);
  return Math.max(1, Math.round((before.burst * speedOf(after)) / speedOf(before)));
}

export function setPlan(
  key: Key,
  command: Lasting & { plan?: string | null; anchor?: string | null; policies: BucketRef[] },
) {
  const { plan, anchor, policies } = command;
  /** What has no end comes back after what has one. */
  const laidOver = (stored: Key["anchor"], value: string) => ({
    value,
    endsAtMs: endOf(key, command),
    after:
      command.durationMs === null ? undefined : stored?.endsAtMs === Infinity ? stored.value : stored?.after,
  });
  if (plan === null) key.endPlan(policies);
  else if (plan) key.plan = { ...laidOver(key.plan, plan), policies: policies.filter(({ plans }) => plans) };
  if (anchor === null) key.endAnchor();
  else if (anchor) key.anchor = laidOver(key.anchor, anchor);
  for (const ref of policies) key.adoptAll(ref);
  return inspect(key, command);
}

export function topUp(key: Key, command: BucketRef & Lasting & { permits: number; id?: string }) {
  const { policy, permits, id } = command;
  if (hasSlots(key.view(command).count.rate)) throw new Rejection(400);
  const earlier = key.topUpIds.get(`${policy} ${id}`);
  if (earlier && key.nowMs >= earlier.addedAtMs + TOP_UP_ID_MS)
    throw new Doubt("the id of a top-up may have gone");
  if (earlier && earlier.permits !== permits) throw new Rejection(409);
  if (!earlier) key.topUps.add(policy, [{ permits, endsAtMs: endOf(key, command) }], key.nowMs);
  if (!earlier && id !== undefined) key.topUpIds.set(`${policy} ${id}`, { permits, addedAtMs: key.nowMs });
  return { ...inspect(key, command), added: !earlier };
}

/** Those who wait already are moved behind the pause, in their order and no closer together than they were. */
export function pause(key: Key, command: BucketRef & { durationMs: number }) {
  const { nowMs } = key;
  const { policy } = key.view(command);
  if (command.durationMs <= key.pausedMs(policy)) return { endsAtMs: nowMs + key.pausedMs(policy) };
  const endsAtMs = nowMs + command.durationMs;
  key.pauses.set(policy, endsAtMs);

  const waiters = [...key.receipts.values()]
    .filter(({ grant, wait, isWoken }) => grant.policy === policy && wait && !isWoken)
    .filter(({ settledCost, usedAtMs }) => settledCost === undefined && usedAtMs > nowMs - ASKING_MS)
    .sort((a, b) => a.usedAtMs - b.usedAtMs);

  for (const client of new Set(waiters.map(({ grant }) => grant.client))) {
    const known = key.find(policy, client);
    const own = waiters.filter(({ grant }) => grant.client === client);
    let shiftMs = endsAtMs - Math.min(...own.map(({ usedAtMs }) => usedAtMs));
    if (shiftMs <= 0 || hasSlots(known?.count.rate)) continue;
    let bucket = known ? refilled(known, nowMs) : key.view({ ...command, client });
    for (const { grant, usedAtMs } of own.toReversed())
      if (usedAtMs > nowMs) bucket = refunded(bucket, { ...grant, permits: grant.own });
    for (const receipt of own) {
      const permits = receipt.grant.own;
      const readyInMs = permits > 0 ? bucket.count.waitMs(permits) : 0;
      if (readyInMs < Infinity) shiftMs = Math.max(shiftMs, nowMs + readyInMs - receipt.usedAtMs);
      const usedAtMs = receipt.usedAtMs + shiftMs;
      const [count, booking] = bucket.count.book(permits, usedAtMs, usedAtMs);
      bucket = withCount(bucket, count, permits);
      const grant = {
        ...receipt.grant,
        ...booking,
        permits: receipt.grant.permits,
      };
      key.remember({ ...receipt, grant, usedAtMs, wait: "paused" }, count);
    }
    key.put(bucket);
  }
  return { endsAtMs };
}

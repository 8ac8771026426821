import { completeRate } from "../algorithms/algorithms.ts";
import { hasSlots, type PartialRate, type Rate } from "../algorithms/rate.ts";
import { resetMs } from "../algorithms/room.ts";
import { scaledBurst } from "../algorithms/token-bucket.ts";
import { WeirError } from "../error.ts";
import { ALL_POLICIES } from "./blocks.ts";
import { type Bucket, isIdle, NO_CLIENT, refill } from "./bucket.ts";
import { figuresOf } from "./figures.ts";
import type { KeyState } from "./key-state.ts";
import { leasedPermits } from "./leased.ts";
import { makeRoom } from "./occupancy.ts";
import { orNever, overridesOf } from "./overrides.ts";
import type { BucketRef, Command, Inspecting, Inspection, Reply } from "./protocol.ts";

/** A key's first stored rate defaults to Redisson's kind, since Redisson's users are the ones who start with none. */
const FIRST_RATE = { algorithm: "sliding-window", scope: "overall" } as const;

export function setRate(state: KeyState, command: Command<"setRate">, nowMs: number): Reply<"setRate"> {
  const { policy, partial, durationMs } = command;
  // A command that names an inline policy does not carry its rate, but the policy's buckets have it.
  const inUse = state.buckets(policy).find((bucket) => !isIdle(bucket, nowMs))?.usage.rate;
  const stored = state.rates.get(policy);
  const ownRate = state.ownRate(command, nowMs) ?? (stored ? stored.ownRate : inUse);
  const rate = partial && laidOver(partial, stored?.rate, ownRate);
  if (rate && "cause" in rate) throw new WeirError(400, `rate.${rate.field}: ${rate.cause}`);
  // The policy's callers release slots or they do not, whatever is stored for one key.
  if (rate && command.rate && hasSlots(rate) !== hasSlots(command.rate))
    throw new WeirError(400, `rate.algorithm: "${policy}" cannot change between a rate and "concurrency"`);
  if (stored && command.ifAbsent) return { applied: false, rate: stored.rate };

  if (rate) {
    makeRoom(state, [{ policy, client: NO_CLIENT }], nowMs);
    state.rates.set(policy, { rate, endsAtMs: nowMs + (durationMs ?? Infinity), ownRate });
  } else {
    state.rates.delete(policy);
  }
  state.markChanged();
  if (command.reset) forgetUsage(state, policy);
  state.applyRate({ policy, rate: ownRate }, nowMs);
  return { applied: true, rate: state.rateInForce(command, nowMs) ?? null };
}

/**
 * Completes a partial from the rate that it replaces. A burst that was scaled from the policy's own is scaled from that
 * again, or a spell at a very low rate would round the ratio away.
 */
function laidOver(partial: PartialRate, stored: Rate | undefined, own: Rate | undefined) {
  const isScaled =
    stored?.algorithm === "token-bucket" && own?.algorithm === "token-bucket" && own.burst !== own.limit;
  if (!isScaled || stored.burst !== scaledBurst(own, stored))
    return completeRate(partial, stored ?? own ?? FIRST_RATE);
  const { periodMs = stored.periodMs, scope = stored.scope } = partial;
  return completeRate({ ...partial, periodMs, scope }, own);
}

export function getRate(state: KeyState, command: Command<"getRate">, nowMs: number): Reply<"getRate"> {
  return { rate: state.rateInForce(command, nowMs) ?? null };
}

export function block(state: KeyState, command: Command<"block">, nowMs: number): Inspection {
  const { policy = ALL_POLICIES, durationMs } = command;
  makeRoom(state, [{ policy, client: NO_CLIENT }], nowMs);
  state.blocks.set(policy, nowMs + (durationMs ?? Infinity));
  state.markChanged();
  return inspect(state, command, nowMs);
}

export function unblock(
  state: KeyState,
  command: { policy?: string } & Inspecting,
  nowMs: number,
): Inspection {
  const { policy } = command;
  for (const endTimesMs of [state.blocks, state.pauses]) {
    if (policy === undefined) endTimesMs.clear();
    else endTimesMs.delete(policy);
  }
  state.markChanged();
  for (const bucket of state.buckets(policy)) {
    if (bucket.blockedUntilMs > 0) state.put({ ...bucket, blockedUntilMs: 0 });
  }
  return inspect(state, command, nowMs);
}

/** Lifts one block, lockout or pause, and leaves the key's others. */
export function lift(state: KeyState, command: Command<"lift">, nowMs: number): Inspection {
  const { only, policy = ALL_POLICIES, client = NO_CLIENT } = command;
  if (only === "lockout") {
    // The usage goes too. Otherwise the next attempt would be over the limit, and start a new lockout.
    const bucket = state.find(policy, client);
    if (bucket && bucket.blockedUntilMs > nowMs) state.forget([bucket]);
  } else if ((only === "block" ? state.blocks : state.pauses).delete(policy)) {
    state.markChanged();
  }
  return inspect(state, command, nowMs);
}

export function reset(state: KeyState, command: Command<"reset">, nowMs: number): Inspection {
  forgetUsage(state, command.policy);
  return unblock(state, command, nowMs);
}

/** Leaves out what has ended or gone idle, so the answer does not depend on when the alarm last ran. */
export function inspect(state: KeyState, { policies }: Inspecting, nowMs: number): Inspection {
  const buckets = state
    .buckets()
    .map((bucket) => shown(state, bucket, policies, nowMs))
    .filter((bucket) => resetMs(bucket.usage, nowMs) > 0 || bucket.blockedUntilMs > nowMs);
  const overrides = overridesOf(state, nowMs);
  const lockouts = buckets
    .filter(({ blockedUntilMs }) => blockedUntilMs > nowMs)
    .map(({ policy, client, blockedUntilMs }) => ({
      policy,
      client: client || undefined,
      endsAtMs: orNever(blockedUntilMs),
      lockout: true as const,
    }));
  const pauses = Array.from(state.pauses, ([policy, endsAtMs]) => ({ policy, endsAtMs })).filter(
    ({ endsAtMs }) => endsAtMs > nowMs,
  );
  return {
    buckets: buckets.map((bucket) => ({
      policy: bucket.policy,
      client: bucket.client || undefined,
      rate: bucket.usage.rate,
      ...figuresOf(state, bucket, nowMs),
      leased: leasedPermits(bucket) || undefined,
    })),
    ...overrides,
    blocks: [...overrides.blocks, ...lockouts],
    pauses: pauses.length > 0 ? pauses : undefined,
  };
}

/** A bucket as its next check will find it. One that no check reaches under the scope in force is shown as it was left. */
function shown(state: KeyState, bucket: Bucket, policies: BucketRef[] | undefined, nowMs: number): Bucket {
  const { policy, client } = bucket;
  const ref = policies?.find((one) => one.policy === policy);
  const viewed = ref && state.view({ ...ref, client }, nowMs);
  return viewed?.client === client ? viewed : refill(bucket, nowMs);
}

function forgetUsage(state: KeyState, policy: string | undefined): void {
  state.forget(state.buckets(policy));
  state.ids.forget(policy);
}

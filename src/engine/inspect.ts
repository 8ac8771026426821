import { resetMs } from "../algorithms/availability.ts";
import { type Bucket, refill } from "./bucket.ts";
import { figuresOf } from "./decision.ts";
import { markOf, orNever } from "./directory.ts";
import type { KeyState } from "./key-state.ts";
import { leasedPermits } from "./leased.ts";
import { ofKind } from "./overrides.ts";
import { ALL_POLICIES, type Inspecting, type Inspection, type Overrides } from "./protocol.ts";
import { merged } from "./top-ups.ts";

/* What an admin is shown of a key. What has ended or gone idle is left out, whether or not the alarm has run since. */

export function inspect(state: KeyState, command: Inspecting, nowMs: number): Inspection {
  const buckets = state
    .buckets()
    .map((bucket) => shown(state, bucket, command, nowMs))
    .filter((bucket) => resetMs(bucket.count, nowMs) > 0 || bucket.blockedUntilMs > nowMs);
  const overrides = overridesOf(state, nowMs);
  const blocks: Inspection["blocks"] = overrides.blocks;
  for (const { policy, client, blockedUntilMs: endMs } of buckets)
    if (endMs > nowMs)
      blocks.push({ policy, client: client || undefined, endsAtMs: orNever(endMs), lockout: true });
  const pauses = ofKind(state, "pause").filter(({ endsAtMs }) => endsAtMs > nowMs);
  return {
    buckets: buckets.map((bucket) => ({
      policy: bucket.policy,
      client: bucket.client || undefined,
      rate: bucket.count.rate,
      ...figuresOf(state, bucket, nowMs),
      leased: leasedPermits(bucket) || undefined,
    })),
    ...overrides,
    pauses: pauses.length > 0 ? pauses.map(({ policy, endsAtMs }) => ({ policy, endsAtMs })) : undefined,
  };
}

export function getOverrides(state: KeyState, _command: unknown, nowMs: number) {
  return { ...overridesOf(state, nowMs), mark: markOf(state, nowMs) };
}

function overridesOf(state: KeyState, nowMs: number): Overrides {
  const [plan, anchor] = [state.override("plan", ALL_POLICIES), state.override("anchor", ALL_POLICIES)];
  const topUps = ofKind(state, "topUps").flatMap(({ policy, topUps }) =>
    merged(topUps.map(([permits, endsAtMs]) => [permits, endsAtMs])).map(([permits, endsAtMs]) => ({
      policy,
      permits,
      endsAtMs,
    })),
  );
  return {
    rates: ofKind(state, "rate").map(({ policy, rate, endsAtMs }) => ({
      policy,
      rate,
      endsAtMs: orNever(endsAtMs),
    })),
    blocks: ofKind(state, "block")
      .filter(({ endsAtMs }) => endsAtMs > nowMs)
      .map(({ policy, endsAtMs }) => ({
        policy: policy === ALL_POLICIES ? null : policy,
        endsAtMs: orNever(endsAtMs),
      })),
    plan: plan && { name: plan.value, endsAtMs: orNever(plan.endsAtMs), after: plan.after },
    anchor: anchor && { from: anchor.value, endsAtMs: orNever(anchor.endsAtMs), after: anchor.after },
    topUps: topUps.length > 0 ? topUps : undefined,
  };
}

/** A bucket as its next check will find it. One that no check reaches under the scope in force is shown as it was left. */
function shown(state: KeyState, bucket: Bucket, { policies }: Inspecting, nowMs: number): Bucket {
  const { policy, client } = bucket;
  const ref = policies?.find((one) => one.policy === policy);
  const viewed = ref && state.view({ ...ref, client }, nowMs);
  return viewed?.client === client ? viewed : refill(bucket, nowMs);
}

import { algorithmOf } from "../algorithms/algorithms.ts";
import { longestMs } from "../algorithms/calendar.ts";
import { MAX_CLIENTS_PER_KEY, MAX_PERIOD_MS, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { type Bucket, isIdle, keptUntilMs, NO_CLIENT } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { endOverrides, endTimesOf } from "./overrides.ts";
import { lasts } from "./plans.ts";
import { historyEndMs } from "./windows.ts";

/* A key forgets what can no longer affect a decision: at its alarm, or sooner if it needs the room. */

/** Each alarm is a billed row and a billed request, so a busy key gets at most one a minute. */
const MIN_ALARM_DELAY_MS = 60_000;
/** Cloudflare drops an object's memory after this long with no call. */
export const SLEEP_MS = 10_000;

/**
 * Whether the bucket will be as new before its object can sleep, so that only a crash could tell that it was never stored.
 * A longer window is left out, as a crash near its end could forget far more than these few seconds' worth. So is a key
 * with an override, whose end may bring a slower rate.
 */
export function isSoonForgotten({ overrides }: KeyState, bucket: Bucket, nowMs: number): boolean {
  const { rate } = bucket.count;
  const isBrief = algorithmOf(rate).continuous || longestMs(rate.periodMs) <= SLEEP_MS;
  return isBrief && overrides.length === 0 && keptUntilMs(bucket, nowMs) <= nowMs + SLEEP_MS;
}

/** Lists, for each thing that is remembered, when it can be forgotten. */
export function endTimesMs(state: KeyState, nowMs: number): number[] {
  const namedUntilMs = Array.from(state.named.values(), ({ untilMs }) => untilMs);
  return [
    ...state.buckets().map((bucket) => keptUntilMs(bucket, nowMs)),
    ...state.overrides.flatMap(endTimesOf),
    ...Array.from(state.histories.values(), historyEndMs),
    ...[state.ids.endsAtMs, state.rowsEndAtMs, ...namedUntilMs].filter((endsAtMs) => endsAtMs > nowMs),
  ];
}

/** When everything that ends will have ended, or `Infinity` if all that is remembered is there for good. */
export function nextAlarmMs(state: KeyState, nowMs: number): number {
  const allMs = endTimesMs(state, nowMs);
  const finiteMs = allMs.filter(Number.isFinite);
  if (finiteMs.length === 0 && allMs.length > 0) return Infinity;
  const lastMs = finiteMs.reduce((a, b) => Math.max(a, b), nowMs + MIN_ALARM_DELAY_MS);
  // A deep enough debt ends later than any date that the runtime accepts.
  return Math.min(lastMs, nowMs + MAX_PERIOD_MS);
}

export function forgetIdle(state: KeyState, nowMs: number): void {
  endOverrides(state, nowMs);
  state.forget(state.buckets().filter((bucket) => keptUntilMs(bucket, nowMs) <= nowMs));
  for (const { kind, policy, endsAtMs } of state.overrides)
    if (endsAtMs <= nowMs) state.dropOverride(kind, policy);
  if (state.rowsEndAtMs <= nowMs) state.endRowsAt(0);
  for (const [policy, named] of state.named) {
    // What was named for a policy in use stays, or its next check would only have it written again.
    if (lasts(state, named, nowMs) || state.hasBuckets(policy)) continue;
    state.named.delete(policy);
    state.markChanged();
  }
}

/** A bucket, or with no client an override. */
type Held = { policy: string; client?: string };

/** Throws unless the key has room for these too. Returns whether what has gone idle would have to make way. */
export function requireRoom(state: KeyState, wanted: Held[], nowMs: number): boolean {
  if (wanted.every(({ policy, client = NO_CLIENT }) => state.find(policy, client))) return false;
  const buckets = state.buckets();
  if (!boundPassedBy([...wanted, ...state.overrides, ...buckets])) return false;
  const inForce = state.overrides.filter(({ endsAtMs }) => endsAtMs > nowMs);
  const cause = boundPassedBy([...wanted, ...inForce, ...buckets.filter((bucket) => !isIdle(bucket, nowMs))]);
  if (cause) throw new WeirError(400, cause);
  return true;
}

export function makeRoom(state: KeyState, wanted: Held[], nowMs: number): void {
  if (!requireRoom(state, wanted, nowMs)) return;
  forgetIdle(state, nowMs);
  // Those that are kept only for a late settle make way too.
  state.forget(state.buckets().filter((bucket) => isIdle(bucket, nowMs)));
}

/** Says which bound a key would pass by holding all of these, if any. */
function boundPassedBy(held: Held[]): string | undefined {
  // Nearly every key is far from both bounds, which needs no counting to see.
  if (held.length <= Math.min(MAX_POLICIES_PER_KEY, MAX_CLIENTS_PER_KEY)) return undefined;
  // Weir's own policies have a colon in their name, and `ALL_POLICIES` is a star. Neither counts.
  const policies = [...new Set(held.map(({ policy }) => policy))].filter((policy) => !/[:*]/.test(policy));
  if (policies.length > MAX_POLICIES_PER_KEY)
    return `policy: a key holds at most ${MAX_POLICIES_PER_KEY} policies`;
  const clients = new Set(held.map(({ client }) => client).filter(Boolean));
  if (clients.size <= MAX_CLIENTS_PER_KEY) return undefined;
  return `client: a key holds at most ${MAX_CLIENTS_PER_KEY} clients with usage`;
}

import { longestMs, windowAt } from "../algorithms/calendar.ts";
import { timeOf, windowOf } from "../algorithms/count.ts";
import type { FixedWindowRate } from "../algorithms/rate.ts";
import { MIN_KEPT_PERIOD_MS } from "../bounds.ts";
import type { Bucket } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { withAnchor } from "./plans.ts";
import type { BucketRef } from "./protocol.ts";
import {
  blankWindow,
  findWindow,
  type History,
  historyEndMs,
  holdsTime,
  saveWindow,
  sweepWindows,
  type UsageWindow,
} from "./windows.ts";

/*
 * Under `history`, every permit is also entered in the window of its time. A bucket's count would not do for a bill: it
 * says what may still be granted, so a reset empties it, and a change of rate copies it from one window to another.
 */

export type Whose = Pick<Bucket, "policy" | "client">;
type Entry = Partial<Pick<UsageWindow, "used" | "fromTopUps">>;

/**
 * The rate whose calendar and limit a key's windows have. A stored rate such as "1/second for an hour" only slows the key
 * down, so its bill goes on under the policy's own. A stored fixed window counts if it has the same period, or is for good.
 */
export function billingRate(state: KeyState, ref: BucketRef, nowMs: number): FixedWindowRate | undefined {
  const stored = state.override("rate", ref.policy);
  const own = state.ownRate(ref, nowMs) ?? stored?.ownRate;
  const { rate, endsAtMs } = stored ?? {};
  const replacesOwn =
    rate?.algorithm === "fixed-window" &&
    (own?.algorithm !== "fixed-window" ||
      rate.periodMs === own.periodMs ||
      (endsAtMs === Infinity && longestMs(rate.periodMs) >= MIN_KEPT_PERIOD_MS));
  const billing = replacesOwn ? { ...rate, plan: own?.plan } : own;
  return billing?.algorithm === "fixed-window" ? withAnchor(state, ref, billing, nowMs) : undefined;
}

/** A window that is under way, as it would be under this rate. Another calendar moves only its end. */
export function underRate(window: UsageWindow, rate: FixedWindowRate, nowMs: number): UsageWindow {
  const [{ plan, limit }, { endMs }] = [rate, windowAt(rate, nowMs)];
  const isSame = window.plan === plan && window.limit === limit && window.endsAtMs === endMs;
  return isSame ? window : { ...window, plan, limit, endsAtMs: endMs };
}

/** Brings the client's present window under the rate in force. */
export function followRate(state: KeyState, ref: BucketRef, client: string, nowMs: number): void {
  const history = state.histories.get(ref.policy);
  const latest = history?.latest.get(client);
  const rate = latest && holdsTime(latest, nowMs) && billingRate(state, ref, nowMs);
  const window = rate && underRate(latest, rate, nowMs);
  if (history && window && window !== latest) saveWindow(state, history, window, latest, nowMs);
}

/** The present window of a key that has no history, as far as its bucket tells. */
export function windowIn(state: KeyState, bucket: Bucket, rate: FixedWindowRate): UsageWindow {
  const { client, count, drawn } = bucket;
  const blank = blankWindow(state, undefined, client, rate, timeOf(count));
  const meter = count.rate.periodMs === rate.periodMs && windowOf(count);
  if (!meter) return blank;
  const counted = { limit: count.rate.limit, used: meter.used + drawn, fromTopUps: drawn };
  return { ...blank, ...counted, startsAtMs: meter.sinceMs, endsAtMs: meter.endMs };
}

/** Enters permits that were used at `atMs`. Call it before the bucket takes them, or top-ups pay for them. */
export function bill(state: KeyState, ref: BucketRef, bucket: Bucket, used: number, atMs: number): void {
  if (used === 0 || (!ref.history && !state.histories.has(bucket.policy))) return;
  const nowMs = timeOf(bucket.count);
  const rate = billingRate(state, ref, nowMs);
  const history = state.histories.get(bucket.policy) ?? (rate && beginHistory(state, ref, bucket, rate));
  if (!history) return;
  if (ref.history && ref.history.keepMs !== history.keepMs) {
    history.keepMs = ref.history.keepMs;
    state.markChanged();
  }
  // A policy that has lost its `history` opens no more windows, but one that is open stays whole.
  if (amend(state, bucket, { used }, atMs, nowMs) || !rate || used < 0 || (ref.rate && !ref.history)) return;
  const window = { ...blankWindow(state, history, bucket.client, rate, atMs), used };
  if (window.endsAtMs + history.keepMs > nowMs) saveWindow(state, history, window, undefined, nowMs);
}

/** A policy may gain `history` in the middle of a window, and what its buckets have counted by then is not lost. */
function beginHistory(state: KeyState, ref: BucketRef, viewed: Bucket, rate: FixedWindowRate) {
  if (!ref.history) return undefined;
  const [{ policy }, nowMs] = [viewed, timeOf(viewed.count)];
  const history: History = { policy, ...ref.history, beganAtMs: nowMs, lastEndMs: nowMs, latest: new Map() };
  state.histories.set(policy, history);
  state.markChanged();
  const others = state.buckets(policy).filter(({ client }) => client !== viewed.client);
  const isPerClient = viewed.count.rate.scope === "per-client";
  for (const bucket of [viewed, ...(isPerClient ? others : [])]) {
    const window = windowIn(state, bucket, rate);
    if (window.used > 0) saveWindow(state, history, window, undefined, nowMs);
  }
  return history;
}

/** Adds to the window that holds `atMs`, if there is one. Returns whether there is. */
export function amend(state: KeyState, whose: Whose, entry: Entry, atMs: number, nowMs: number): boolean {
  const history = state.histories.get(whose.policy);
  const before = history && findWindow(state, history, whose.client, atMs);
  if (!before) return false;
  const used = Math.max(0, before.used + (entry.used ?? 0));
  const fromTopUps = Math.max(0, before.fromTopUps + (entry.fromTopUps ?? 0));
  if (used !== before.used || fromTopUps !== before.fromTopUps)
    saveWindow(state, history, { ...before, used, fromTopUps }, before, nowMs);
  return true;
}

/** After a reset a key may use its whole limit again, and that must not look like overage. */
export function forgive(state: KeyState, policy: string | undefined, nowMs: number): void {
  for (const history of state.histories.values()) {
    if (history.policy !== (policy ?? history.policy)) continue;
    for (const window of history.latest.values()) {
      const forgiven = window.used - window.fromTopUps;
      if (holdsTime(window, nowMs)) saveWindow(state, history, { ...window, forgiven }, window, nowMs);
    }
  }
}

/** Deletes the windows that have been kept long enough. It deletes and returns the histories that have no others. */
export function sweepHistories(state: KeyState, nowMs: number): History[] {
  for (const history of state.histories.values()) sweepWindows(state, history, nowMs);
  const ended = [...state.histories.values()].filter((history) => historyEndMs(history) <= nowMs);
  for (const { policy } of ended) state.histories.delete(policy);
  return ended;
}

import { periodMsAt } from "../algorithms/algorithms.ts";
import { inUse, remaining, resetMs, vacancyAtMs, waitMs } from "../algorithms/availability.ts";
import { type Count, refund, windowOf } from "../algorithms/count.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { WeirError } from "../error.ts";
import { type Bucket, NO_CLIENT } from "./bucket.ts";
import { findRepeated, type KnownGrant } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { lateMs, leasedPermits, waitForLeasesMs, withoutLeases } from "./leased.ts";
import { ALL_POLICIES, type BucketDecision, type Check, type Figures, type Grant } from "./protocol.ts";

/* Works out the decision on one check. Nothing here changes the key: check.ts does that. */

/** No Worker repeats a refusal for longer than this, and JSON has no `Infinity`. */
const MAX_STANDS_MS = 60_000;
/** A slot may come back at any moment, so nobody is told to wait longer than this for one. */
const SLOT_RETRY_MS = 1000;

/** A check, with what has been worked out about it so far. */
export interface JudgedCheck {
  check: Check;
  /** Checks of one bucket share this, so that each sees what the others did to it. */
  shared: { bucket: Bucket };
  /** What the check takes from its bucket, together with the earlier checks of that bucket. */
  permits: number;
  /** The rest of its cost, which comes from top-ups. */
  extra: number;
  pausedMs: number;
  /** From this long on the bucket has the permits, whatever blocks say. */
  readyInMs: number;
  /** How long the caller is to wait. */
  waitMs: number;
  reason?: BucketDecision["reason"];
  /** The earlier grant, if the check repeats an id. */
  repeats?: KnownGrant;
  grant?: Grant;
}

/** Judges one check, leaving room for the `earlier` checks of its command that ask the same bucket. */
export function judge(state: KeyState, check: Check, earlier: JudgedCheck[], nowMs: number): JudgedCheck {
  const { id, cost } = check;
  const bucket = state.view(check, nowMs);
  const { policy, client, count } = bucket;
  const ofPolicy = earlier.filter(({ shared }) => shared.bucket.policy === policy);
  const twins = ofPolicy.filter(({ shared }) => shared.bucket.client === client);
  if (id !== undefined && twins.some((twin) => twin.check.id === id))
    throw new WeirError(400, "id: two checks of one bucket have the same id");
  const shared = twins[0]?.shared ?? { bucket };
  const repeats = id === undefined ? undefined : findRepeated(state, bucket, id, cost, nowMs);
  const taken = twins.at(-1)?.permits ?? 0;
  const topUpsLeft = ofPolicy.reduce((left, { extra }) => left - extra, state.topUpsLeft(policy));
  let extra = repeats ? 0 : extraFor(count, cost, taken, topUpsLeft, nowMs);
  // A check that must wait for the next window even so needs top-ups only for what that window cannot hold.
  if (extra > 0 && check.maxWaitMs && windowOf(count) && taken + cost - extra > remaining(count))
    extra = Math.min(extra, Math.max(0, taken + cost - count.rate.limit));
  const permits = taken + (repeats ? 0 : cost - extra);
  const pausedMs = pauseLeftMs(state, policy, nowMs);
  const judged: JudgedCheck = { check, shared, permits, extra, pausedMs, readyInMs: 0, waitMs: 0, repeats };
  // A check that costs nothing asks whether anything is left. With a top-up there is, even if the bucket is in debt.
  const isPaid = cost === 0 ? state.topUpsLeft(policy) > 0 : extra === cost;
  if (repeats) judged.readyInMs = Math.max(0, repeats.usedAtMs - nowMs);
  else if (!isPaid) judged.readyInMs = waitMs(count, permits, nowMs);

  // A block that `blockFor` started is about checks over the limit, so it lets a paid grant be repeated.
  const blockedUntilMs = repeats ? adminBlockEndMs(state, policy) : blockEndMs(state, bucket, check.client);
  if (!check.ignoresBlocks && blockedUntilMs > nowMs) judged.reason = "blocked";
  else if (judged.readyInMs === Infinity) judged.reason = "cost-exceeds-limit";
  else schedule(judged, 0, nowMs);
  return judged;
}

/** How much of a cost the top-ups pay: what the bucket cannot grant now, after `taken`, as far as they reach. */
export function extraFor(count: Count, cost: number, taken: number, topUpsLeft: number, nowMs: number) {
  if (topUpsLeft <= 0 || hasSlots(count.rate) || waitMs(count, taken + cost, nowMs) === 0) return 0;
  return Math.max(0, Math.min(topUpsLeft, cost - Math.max(0, remaining(count) - taken)));
}

export const pauseLeftMs = (state: KeyState, policy: string, nowMs: number) =>
  Math.max(0, (state.override("pause", policy)?.endsAtMs ?? 0) - nowMs);

function adminBlockEndMs(state: KeyState, policy: string): number {
  const endMs = (name: string) => state.override("block", name)?.endsAtMs ?? 0;
  return Math.max(endMs(policy), endMs(ALL_POLICIES));
}

/** When the last block on a caller ends. A block that was started under the policy's other scope stands too. */
export function blockEndMs(state: KeyState, bucket: Bucket, caller = NO_CLIENT): number {
  const { policy, client, blockedUntilMs } = bucket;
  const other = caller !== NO_CLIENT && state.find(policy, client === NO_CLIENT ? caller : NO_CLIENT);
  // Under a per-client rate, the bucket of `NO_CLIENT` is only that of the callers who name no client.
  const binds = other && (client === NO_CLIENT || other.blockScope === "overall");
  return Math.max(blockedUntilMs, adminBlockEndMs(state, policy), binds ? other.blockedUntilMs : 0);
}

/** Sets the shortest wait of at least `leastMs` that the check can have, or refuses it if there is none. */
export function schedule(judged: JudgedCheck, leastMs: number, nowMs: number): void {
  const { shared, permits, repeats, pausedMs } = judged;
  const maxWaitMs = maxWaitMsOf(judged);
  const readyInMs = Math.max(judged.readyInMs, pausedMs);
  const inQueueMs = repeats || readyInMs <= maxWaitMs ? Math.max(readyInMs, leastMs) : Infinity;
  // A vacancy is good for its own instant only, whereas permits that are ready stay so.
  const fromMs = nowMs + Math.max(leastMs, pausedMs);
  const inVacancyMs = repeats ? Infinity : vacancyAtMs(shared.bucket.count, permits, fromMs) - nowMs;
  const shortestMs = inVacancyMs <= maxWaitMs ? Math.min(inVacancyMs, inQueueMs) : inQueueMs;
  if (shortestMs === Infinity) judged.reason = "limited";
  else judged.waitMs = shortestMs;
}

/** Nobody knows when a slot will come back, so there is no queue for one. */
const maxWaitMsOf = ({ check, shared }: JudgedCheck) =>
  hasSlots(shared.bucket.count.rate) ? 0 : (check.maxWaitMs ?? 0);

const ifGivenBack = ({ count, provisional }: Bucket) => provisional.reduceRight(refund, count);

/** The wait if every provisional grant came back, which is the least that it can turn out to be. */
function leastWaitMs({ shared: { bucket }, permits, readyInMs, repeats }: JudgedCheck, nowMs: number) {
  if (repeats || bucket.provisional.length === 0) return readyInMs;
  return Math.min(readyInMs, waitMs(ifGivenBack(bucket), permits, nowMs));
}

/**
 * Whether a refusal is the caller's own doing. It is not if it is due to grants that may yet come back, such as logins
 * in flight, to permits that are set aside because other people have filled another bucket's queue, or to leases.
 */
export function isOverLimit(judged: JudgedCheck, nowMs: number): boolean {
  if (judged.reason !== "limited" || judged.pausedMs > 0) return false;
  const { bucket } = judged.shared;
  const ownWaitMs = waitMs(withoutLeases(bucket, ifGivenBack(bucket)), judged.permits, nowMs);
  return ownWaitMs > (judged.check.maxWaitMs ?? 0) + lateMs(bucket);
}

export function figuresOf(state: KeyState, bucket: Bucket, nowMs: number): Figures {
  const { policy, count, drawn, leases } = bucket;
  return {
    limit: count.rate.limit,
    periodMs: periodMsAt(count.rate, nowMs),
    used: Math.max(0, inUse(count) + drawn - (leases.length === 0 ? 0 : leasedPermits(bucket))),
    remaining: remaining(count) + state.topUpsLeft(policy),
    resetMs: Math.min(resetMs(count, nowMs), hasSlots(count.rate) ? SLOT_RETRY_MS : Infinity),
  };
}

export function decisionOn(state: KeyState, judged: JudgedCheck, nowMs: number): BucketDecision {
  const { check, shared, reason, repeats, pausedMs, readyInMs, grant } = judged;
  const { bucket } = shared;
  const { count } = bucket;
  const { limit, periodMs, used, remaining, resetMs } = figuresOf(state, bucket, nowMs);
  const decision: BucketDecision = { limit, periodMs, used, remaining, resetMs, retryAfterMs: 0, waitMs: 0 };
  const isSlot = hasSlots(count.rate);
  const blockedMs = Math.max(0, blockEndMs(state, bucket, check.client) - nowMs);
  if (blockedMs + pausedMs > 0) decision.remaining = 0;
  if (state.overrides.some(({ kind }) => kind === "rate" || kind === "plan" || kind === "anchor"))
    decision.rate = count.rate;
  if (isSlot) decision.unit = "concurrent-requests";
  if (pausedMs > 0 || (repeats?.wait === "paused" && readyInMs > 0)) decision.paused = true;
  if (!reason) {
    decision.waitMs = judged.waitMs;
    if (grant && (isSlot || judged.waitMs > 0)) decision.id = grant.id;
    if (repeats) decision.replayed = true;
    return decision;
  }

  const isFull = isSlot && readyInMs > 0 && readyInMs < Infinity;
  const leastMs = Math.max(pausedMs, isFull ? 0 : leastWaitMs(judged, nowMs));
  const leasesMs = bucket.leases.length === 0 ? Infinity : waitForLeasesMs(bucket, judged.permits, nowMs);
  const soonestRetryMs = isFull ? SLOT_RETRY_MS : Math.min(leastMs, leasesMs);
  const retryAfterMs = Math.max(1, soonestRetryMs, pausedMs, check.ignoresBlocks ? 0 : blockedMs);
  decision.reason = reason;
  decision.retryAfterMs = retryAfterMs === Infinity ? null : retryAfterMs;
  if (reason === "limited" && leastMs <= maxWaitMsOf(judged)) decision.pending = true;
  if (check.maxWaitMs) {
    const soonestMs = Math.min(leastMs, vacancyAtMs(count, judged.permits, nowMs) - nowMs);
    const standsMs = reason === "blocked" ? blockedMs : soonestMs - check.maxWaitMs;
    decision.standsMs = Math.max(0, Math.min(standsMs, MAX_STANDS_MS));
  }
  return decision;
}

import { hasSlots } from "../algorithms/rate.ts";
import { remaining, vacancyAtMs, waitMs } from "../algorithms/room.ts";
import { refund } from "../algorithms/usage.ts";
import { WeirError } from "../error.ts";
import { adminBlockEndMs, blockEndMs, pausedMs } from "./blocks.ts";
import { type Bucket, windowOf } from "./bucket.ts";
import { figuresOf, SLOT_ADVICE_MS } from "./figures.ts";
import type { IdRow } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { firstHandInMs, lateMs, withoutLeases } from "./leased.ts";
import type { BucketDecision, Check, Grant } from "./protocol.ts";
import { isSlotHeld } from "./slots.ts";

/** No Worker repeats a refusal for longer than this, and JSON has no `Infinity`. */
const MAX_STANDS_MS = 60_000;

/** A decision in the making. Nothing is spent until the drafts of all of a command's checks agree. */
export interface Draft {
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
  repeats?: IdRow;
  grant?: Grant;
}

/** Judges one check, leaving room for the `earlier` checks of its command that ask the same bucket. */
export function draftOf(state: KeyState, check: Check, earlier: Draft[], nowMs: number): Draft {
  const bucket = state.view(check, nowMs);
  const twins = earlier.filter(
    ({ shared }) => shared.bucket.policy === bucket.policy && shared.bucket.client === bucket.client,
  );
  if (check.id !== undefined && twins.some((twin) => twin.check.id === check.id)) {
    throw new WeirError(400, "id: two checks of one bucket have the same id");
  }
  const shared = twins[0]?.shared ?? { bucket };
  const repeats = findEarlier(state, bucket, check, nowMs);
  const taken = twins.at(-1)?.permits ?? 0;
  let extra = repeats ? 0 : extraFor(state, bucket, check.cost, taken, earlier, nowMs);
  // A check that must wait for the next window even so needs top-ups only for what that window cannot hold.
  if (extra > 0 && check.maxWaitMs && waitsForNextWindow(bucket, taken + check.cost - extra))
    extra = Math.min(extra, Math.max(0, taken + check.cost - bucket.usage.rate.limit));
  const permits = taken + (repeats ? 0 : check.cost - extra);
  const draft: Draft = {
    check,
    shared,
    permits,
    extra,
    pausedMs: pausedMs(state, bucket.policy, nowMs),
    readyInMs: 0,
    waitMs: 0,
    repeats,
  };
  // A check that costs nothing asks whether there is anything left, and a top-up is that even beside debt.
  const isPaid = check.cost === 0 ? state.topUps.balanceOf(bucket.policy) > 0 : extra === check.cost;
  if (repeats) draft.readyInMs = Math.max(0, repeats.usedAtMs - nowMs);
  else if (!isPaid) draft.readyInMs = waitMs(bucket.usage, permits, nowMs);

  // A block that `blockFor` started is about checks over the limit, so it lets a paid grant be repeated.
  const blockedUntilMs = repeats
    ? adminBlockEndMs(state, bucket.policy)
    : blockEndMs(state, bucket, check.client);
  if (!check.ignoresBlocks && blockedUntilMs > nowMs) draft.reason = "blocked";
  else if (draft.readyInMs === Infinity) draft.reason = "cost-exceeds-limit";
  else schedule(draft, 0, nowMs);
  return draft;
}

/** How much of a cost the top-ups pay: what the bucket cannot grant now, after `taken`, as far as they reach. */
export function extraFor(
  { topUps }: KeyState,
  { policy, usage }: Bucket,
  cost: number,
  taken: number,
  earlier: Draft[],
  nowMs: number,
): number {
  let balance = topUps.balanceOf(policy);
  if (balance === 0 || hasSlots(usage.rate) || waitMs(usage, taken + cost, nowMs) === 0) return 0;
  for (const { shared, extra } of earlier) if (shared.bucket.policy === policy) balance -= extra;
  return Math.max(0, Math.min(balance, cost - Math.max(0, remaining(usage) - taken)));
}

const waitsForNextWindow = ({ usage }: Bucket, permits: number) =>
  windowOf(usage) && permits > remaining(usage);

export function findEarlier(
  state: KeyState,
  bucket: Bucket,
  { id, cost }: Pick<Check, "id" | "cost">,
  nowMs: number,
): IdRow | undefined {
  const { policy, client, usage } = bucket;
  const row = id === undefined ? undefined : state.ids.find({ policy, client, id }, nowMs);
  // A grant that was undone holds no permits, so repeating it would be free.
  if (!row || row.settledCost === 0) return undefined;
  if (hasSlots(usage.rate) && !isSlotHeld(bucket, row.grant)) return undefined;
  if (row.grant.permits !== cost) {
    throw new WeirError(409, `id: already used with cost ${row.grant.permits}, and this check costs ${cost}`);
  }
  return row;
}

/** Sets the shortest wait of at least `leastMs` that the check can have, or refuses it if there is none. */
export function schedule(draft: Draft, leastMs: number, nowMs: number): void {
  const { shared, permits, repeats, pausedMs } = draft;
  const maxWaitMs = maxWaitMsOf(draft);
  const readyInMs = Math.max(draft.readyInMs, pausedMs);
  const inQueueMs = repeats || readyInMs <= maxWaitMs ? Math.max(readyInMs, leastMs) : Infinity;
  // A vacancy is good for its own instant only, whereas permits that are ready stay so.
  const fromMs = nowMs + Math.max(leastMs, pausedMs);
  const inVacancyMs = repeats ? Infinity : vacancyAtMs(shared.bucket.usage, permits, fromMs) - nowMs;
  const shortestMs = inVacancyMs <= maxWaitMs ? Math.min(inVacancyMs, inQueueMs) : inQueueMs;
  if (shortestMs === Infinity) draft.reason = "limited";
  else draft.waitMs = shortestMs;
}

/** Nobody knows when a slot will come back, so there is no queue for one. */
const maxWaitMsOf = ({ check, shared }: Draft) =>
  hasSlots(shared.bucket.usage.rate) ? 0 : (check.maxWaitMs ?? 0);

const ifGivenBack = ({ usage, provisional }: Bucket) => provisional.reduceRight(refund, usage);

/** The wait if every provisional grant came back, which is the least that it can turn out to be. */
function leastWaitMs({ shared: { bucket }, permits, readyInMs, repeats }: Draft, nowMs: number): number {
  if (repeats || bucket.provisional.length === 0) return readyInMs;
  return Math.min(readyInMs, waitMs(ifGivenBack(bucket), permits, nowMs));
}

/** The wait if the leases came back unused. Advice of an hour would be wrong for permits that are back in seconds. */
function waitForLeasesMs({ shared: { bucket }, permits }: Draft, nowMs: number): number {
  const handInMs = bucket.leases.length === 0 ? Infinity : firstHandInMs(bucket) - nowMs;
  if (handInMs === Infinity) return Infinity;
  return Math.max(handInMs, waitMs(withoutLeases(bucket, bucket.usage), permits, nowMs));
}

/**
 * Whether a refusal is the caller's own doing. It is not if it is due to grants that may yet come back, such as logins
 * in flight, to permits that are set aside because other people have filled another bucket's queue, or to leases.
 */
export function isOverLimit(draft: Draft, nowMs: number): boolean {
  const { check, shared, permits, reason, pausedMs } = draft;
  const { bucket } = shared;
  return (
    reason === "limited" &&
    pausedMs === 0 &&
    waitMs(withoutLeases(bucket, ifGivenBack(bucket)), permits, nowMs) >
      (check.maxWaitMs ?? 0) + lateMs(bucket)
  );
}

export function decisionOn(state: KeyState, draft: Draft, nowMs: number): BucketDecision {
  const { check, shared, reason, repeats, pausedMs } = draft;
  const { limit, periodMs, used, remaining, resetMs } = figuresOf(state, shared.bucket, nowMs);
  const isSlot = hasSlots(shared.bucket.usage.rate);
  const blockedMs = Math.max(0, blockEndMs(state, shared.bucket, check.client) - nowMs);
  const decision: BucketDecision = {
    limit,
    periodMs,
    used,
    remaining: blockedMs + pausedMs > 0 ? 0 : remaining,
    resetMs,
    retryAfterMs: 0,
    waitMs: 0,
  };
  if (state.plan || state.anchor || state.rates.size > 0) decision.rate = shared.bucket.usage.rate;
  if (isSlot) decision.unit = "concurrent-requests";
  if (pausedMs > 0 || (repeats?.wait === "paused" && draft.readyInMs > 0)) decision.paused = true;
  if (!reason) {
    decision.waitMs = draft.waitMs;
    if (draft.grant && (isSlot || draft.waitMs > 0)) decision.id = draft.grant.id;
    if (repeats) decision.replayed = true;
    return decision;
  }

  const isFull = isSlot && draft.readyInMs > 0 && draft.readyInMs < Infinity;
  const leastMs = Math.max(pausedMs, isFull ? 0 : leastWaitMs(draft, nowMs));
  const soonestRetryMs = isFull ? SLOT_ADVICE_MS : Math.min(leastMs, waitForLeasesMs(draft, nowMs));
  const retryAfterMs = Math.max(1, soonestRetryMs, pausedMs, check.ignoresBlocks ? 0 : blockedMs);
  decision.reason = reason;
  decision.retryAfterMs = retryAfterMs === Infinity ? null : retryAfterMs;
  if (reason === "limited" && leastMs <= maxWaitMsOf(draft)) decision.pending = true;
  if (check.maxWaitMs) {
    const soonestMs = Math.min(leastMs, vacancyAtMs(shared.bucket.usage, draft.permits, nowMs) - nowMs);
    const standsMs = reason === "blocked" ? blockedMs : soonestMs - check.maxWaitMs;
    decision.standsMs = Math.max(0, Math.min(standsMs, MAX_STANDS_MS));
  }
  return decision;
}

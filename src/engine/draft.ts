import { vacancyAtMs, waitMs } from "../algorithms/room.ts";
import { refund } from "../algorithms/usage.ts";
import { WeirError } from "../error.ts";
import { adminBlockEndMs, blockEndMs } from "./blocks.ts";
import { type Bucket, standingOf } from "./bucket.ts";
import type { IdRow } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { firstHandInMs, lateMs, withoutLeases } from "./leased.ts";
import type { Check, Grant, Verdict } from "./protocol.ts";

/** No Worker repeats a refusal for longer than this, and JSON has no `Infinity`. */
const MAX_STANDS_MS = 60_000;

/** A verdict in the making. Nothing is spent until the drafts of all of a command's checks agree. */
export interface Draft {
  check: Check;
  /** Checks of one bucket share this, so that each sees what the others did to it. */
  shared: { bucket: Bucket };
  /** The check's cost, with that of the earlier checks of its bucket. */
  permits: number;
  /** From this long on the bucket has the permits, whatever blocks say. */
  readyInMs: number;
  /** How long the caller is to wait. */
  waitMs: number;
  reason?: Verdict["reason"];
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
  const permits = (twins.at(-1)?.permits ?? 0) + (repeats ? 0 : check.cost);
  const readyInMs = repeats ? Math.max(0, repeats.usedAtMs - nowMs) : waitMs(bucket.usage, permits, nowMs);
  const draft: Draft = { check, shared, permits, readyInMs, waitMs: 0, repeats };

  // A block that `blockFor` started is about checks over the limit, so it lets a paid grant be repeated.
  const blockedUntilMs = repeats
    ? adminBlockEndMs(state, bucket.policy)
    : blockEndMs(state, bucket, check.client);
  if (!check.ignoresBlocks && blockedUntilMs > nowMs) draft.reason = "blocked";
  else if (readyInMs === Infinity) draft.reason = "cost-exceeds-limit";
  else schedule(draft, 0, nowMs);
  return draft;
}

function findEarlier(
  state: KeyState,
  { policy, client }: Bucket,
  { id, cost }: Check,
  nowMs: number,
): IdRow | undefined {
  const row = id === undefined ? undefined : state.ids.find({ policy, client, id }, nowMs);
  // A grant that was undone holds no permits, so repeating it would be free.
  if (!row || row.settledCost === 0) return undefined;
  if (row.grant.permits !== cost) {
    throw new WeirError(409, `id: already used with cost ${row.grant.permits}, and this check costs ${cost}`);
  }
  return row;
}

/** Sets the shortest wait of at least `leastMs` that the check can have, or refuses it if there is none. */
export function schedule(draft: Draft, leastMs: number, nowMs: number): void {
  const { check, shared, permits, readyInMs, repeats } = draft;
  const { maxWaitMs = 0 } = check;
  const inQueueMs = repeats || readyInMs <= maxWaitMs ? Math.max(readyInMs, leastMs) : Infinity;
  // A vacancy is good for its own instant only, whereas permits that are ready stay so.
  const inVacancyMs = repeats ? Infinity : vacancyAtMs(shared.bucket.usage, permits, nowMs + leastMs) - nowMs;
  const shortestMs = inVacancyMs <= maxWaitMs ? Math.min(inVacancyMs, inQueueMs) : inQueueMs;
  if (shortestMs === Infinity) draft.reason = "limited";
  else draft.waitMs = shortestMs;
}

const ifGivenBack = ({ usage, provisional }: Bucket) => provisional.reduceRight(refund, usage);

/** The wait if every provisional grant came back, which is the least that it can turn out to be. */
function leastWaitMs({ shared: { bucket }, permits, readyInMs, repeats }: Draft, nowMs: number): number {
  if (repeats || bucket.provisional.length === 0) return readyInMs;
  return Math.min(readyInMs, waitMs(ifGivenBack(bucket), permits, nowMs));
}

/** The wait if the leases came back unused. Advice of an hour would be wrong for permits that are back in seconds. */
function waitForLeasesMs({ shared: { bucket }, permits }: Draft, nowMs: number): number {
  const handInMs = bucket.tabs.length === 0 ? Infinity : firstHandInMs(bucket) - nowMs;
  if (handInMs === Infinity) return Infinity;
  return Math.max(handInMs, waitMs(withoutLeases(bucket, bucket.usage), permits, nowMs));
}

/**
 * Whether a refusal is the caller's own doing. It is not if it is due to grants that may yet come back, such as logins
 * in flight, to permits that are set aside because other people have filled another bucket's queue, or to leases.
 */
export function isOverLimit({ check, shared: { bucket }, permits, reason }: Draft, nowMs: number): boolean {
  return (
    reason === "limited" &&
    waitMs(withoutLeases(bucket, ifGivenBack(bucket)), permits, nowMs) >
      (check.maxWaitMs ?? 0) + lateMs(bucket)
  );
}

export function verdictOf(state: KeyState, draft: Draft, nowMs: number): Verdict {
  const { check, shared, reason, repeats } = draft;
  const { limit, periodMs, remaining, resetMs } = standingOf(shared.bucket, nowMs);
  const blockedMs = Math.max(0, blockEndMs(state, shared.bucket, check.client) - nowMs);
  const verdict: Verdict = {
    limit,
    periodMs,
    remaining: blockedMs > 0 ? 0 : remaining,
    resetMs,
    retryAfterMs: 0,
    waitMs: 0,
  };
  if (!reason) {
    verdict.waitMs = draft.waitMs;
    if (repeats) verdict.replayed = true;
    return verdict;
  }

  const leastMs = leastWaitMs(draft, nowMs);
  const soonestRetryMs = Math.min(leastMs, waitForLeasesMs(draft, nowMs));
  const retryAfterMs = Math.max(1, soonestRetryMs, check.ignoresBlocks ? 0 : blockedMs);
  verdict.reason = reason;
  verdict.retryAfterMs = retryAfterMs === Infinity ? null : retryAfterMs;
  if (reason === "limited" && leastMs <= (check.maxWaitMs ?? 0)) verdict.pending = true;
  if (check.maxWaitMs) {
    const soonestMs = Math.min(leastMs, vacancyAtMs(shared.bucket.usage, draft.permits, nowMs) - nowMs);
    const standsMs = reason === "blocked" ? blockedMs : soonestMs - check.maxWaitMs;
    verdict.standsMs = Math.max(0, Math.min(standsMs, MAX_STANDS_MS));
  }
  return verdict;
}

import { fitsAt, spareAt, waitMs } from "../algorithms/availability.ts";
import { book, timeOf } from "../algorithms/count.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { type Bucket, refill, withCount } from "./bucket.ts";
import { grantTo } from "./check.ts";
import { decisionOn, extraFor, type JudgedCheck, pauseLeftMs } from "./decision.ts";
import { makeRoom } from "./forget.ts";
import { amend, bill } from "./history.ts";
import { addId, type KnownGrant } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { leasedPermits } from "./leased.ts";
import type { BucketRef, Command, Grant, Reply } from "./protocol.ts";
import { giveBack, refunded } from "./refunds.ts";
import { permitsIn } from "./top-ups.ts";

/* The commands that move grants to a later time. */

/** A waiter whose time has come may still be on its way to ask about pauses, for about this long. */
const MAX_ASKING_MS = 2000;

/**
 * Moves grants to the time when their request will really go ahead, as another key is making it wait. A grant that
 * does not fit there is refused. Either way the old one is gone.
 */
export function postpone(state: KeyState, command: Command<"postpone">, nowMs: number): Reply<"postpone"> {
  for (const grant of command.grants) giveBack(state, grant, nowMs);
  const dueAtMs = nowMs + command.waitMs;
  const decisions = command.checks.map((check) => {
    const bucket = state.view(check, nowMs);
    const { policy, count } = bucket;
    const topUpsLeft = fitsThen(bucket, check.cost, dueAtMs) ? 0 : state.topUpsLeft(policy);
    const extra = extraFor(count, check.cost, 0, topUpsLeft, nowMs);
    const permits = check.cost - extra;
    const pausedMs = pauseLeftMs(state, policy, nowMs);
    const timing = { pausedMs, readyInMs: 0, waitMs: command.waitMs };
    const judged: JudgedCheck = { check, shared: { bucket }, permits, extra, ...timing };
    if (fitsThen(bucket, permits, dueAtMs) && pausedMs <= command.waitMs) {
      state.adoptRate(bucket, check);
      grantTo(state, judged, nowMs);
    } else {
      judged.reason = "limited";
      judged.readyInMs = waitMs(count, permits, nowMs);
    }
    return { ...decisionOn(state, judged, nowMs), grant: judged.grant };
  });
  return { decisions };
}

function fitsThen(bucket: Bucket, permits: number, dueAtMs: number): boolean {
  // A lease may be used at any time before it is due, so it is not enough to leave room for it by then.
  const isSpare = leasedPermits(bucket) === 0 || spareAt(bucket.count, dueAtMs) >= permits;
  return permits === 0 || (isSpare && fitsAt(bucket.count, permits, dueAtMs));
}

/**
 * Waiters sleep in their own processes, where the object cannot reach them. So a pause moves their reservations, and
 * each waiter learns of it when it wakes and asks again under its id. At 2 a second, with a pause until 5.2 s:
 *
 *     before   0.5 s, 1 s, 1.5 s
 *     after    5.2 s, 5.7 s, 6.2 s
 *
 * A pause only ever grows, so that workers who are told different times by a vendor all keep to the longest.
 */
export function pause(state: KeyState, command: Command<"pause">, nowMs: number): Reply<"pause"> {
  const { policy } = state.view(command, nowMs);
  const endsAtMs = nowMs + command.durationMs;
  const knownMs = nowMs + pauseLeftMs(state, policy, nowMs);
  if (endsAtMs <= knownMs) return { endsAtMs: knownMs };
  makeRoom(state, [{ policy }], nowMs);
  state.setOverride({ kind: "pause", policy, endsAtMs });

  if (nowMs >= state.ids.endsAtMs) return { endsAtMs };
  const waiters = state.tables.ids
    .usedAfter(policy, nowMs - MAX_ASKING_MS)
    .filter(({ wait, settledCost, serial }) => wait && settledCost === undefined && !state.woken?.has(serial))
    .sort((a, b) => a.usedAtMs - b.usedAtMs || a.serial - b.serial);
  for (const client of new Set(waiters.map(({ grant }) => grant.client))) {
    const known = state.find(policy, client);
    if (known && hasSlots(known.count.rate)) continue;
    const own = waiters.filter(({ grant }) => grant.client === client);
    const bucket = known ? refill(known, nowMs) : state.view({ ...command, client }, nowMs);
    const shiftMs = endsAtMs - (own[0] as KnownGrant).usedAtMs;
    if (shiftMs > 0) state.put(moveAll(state, command, bucket, own, shiftMs, nowMs));
  }
  return { endsAtMs };
}

/** Books the waiters again at least `shiftMs` later, in their order and no closer together than they were. */
function moveAll(
  state: KeyState,
  ref: BucketRef,
  start: Bucket,
  waiters: KnownGrant[],
  shiftMs: number,
  nowMs: number,
): Bucket {
  // One whose time has come may have gone ahead without asking, so its permits stay spent.
  let bucket = waiters
    .filter(({ usedAtMs }) => usedAtMs > nowMs)
    .reduceRight((freed, { grant }) => refunded(freed, { ...grant, permits: ownPermitsOf(grant) }), start);
  for (const waiter of waiters) {
    const permits = ownPermitsOf(waiter.grant);
    const readyInMs = permits > 0 ? waitMs(bucket.count, permits, nowMs) : 0;
    // A grant that is too large for the rate now in force was made under another, and still stands.
    if (readyInMs < Infinity) shiftMs = Math.max(shiftMs, nowMs + readyInMs - waiter.usedAtMs);
    const usedAtMs = waiter.usedAtMs + shiftMs;
    const [count, timing] = book(bucket.count, permits, usedAtMs, usedAtMs);
    bucket = withCount(bucket, count, permits);
    moveBill(state, { ...ref, client: bucket.client }, bucket, waiter.grant, timing.takenAtMs);
    const grant = { ...waiter.grant, ...timing, permits: waiter.grant.permits, bucketUid: bucket.uid };
    addId(state, bucket, { ...waiter, grant, usedAtMs, wait: "paused" }, nowMs);
  }
  return bucket;
}

/** A waiter that is moved may go ahead in the next window, and is then billed there. */
function moveBill(state: KeyState, ref: BucketRef, bucket: Bucket, grant: Grant, toMs: number): void {
  const [nowMs, fromTopUps] = [timeOf(bucket.count), permitsIn(grant.drawn)];
  amend(state, grant, { used: -grant.permits, fromTopUps: -fromTopUps }, grant.takenAtMs, nowMs);
  bill(state, ref, bucket, grant.permits, toMs);
  amend(state, grant, { fromTopUps }, toMs, nowMs);
}

const ownPermitsOf = ({ permits, drawn, isPaid }: Grant) => (isPaid ? 0 : permits - permitsIn(drawn));

import { hasSlots } from "../algorithms/rate.ts";
import { fitsAt, spareAt, waitMs } from "../algorithms/room.ts";
import { book } from "../algorithms/usage.ts";
import { draw, withAccount } from "./account.ts";
import { pausedMs } from "./blocks.ts";
import { type Bucket, withUsage } from "./bucket.ts";
import { giveBack } from "./corrections.ts";
import { type Draft, decisionOn, draftOf, extraFor, isOverLimit, schedule } from "./draft.ts";
import type { IdRow } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import { leasedPermits } from "./leased.ts";
import { makeRoom, requireRoom } from "./occupancy.ts";
import type { Command, Grant, Reply } from "./protocol.ts";

/** A Worker may repeat any refusal for this long, so advice that is wrong by less needs no tracking. */
const NEGLIGIBLE_WAIT_MS = 1000;

/** Decides the checks of one key together: all are granted, or none. A shadow check binds only itself. */
export function decide(state: KeyState, command: Command<"check">, nowMs: number): Reply<"check"> {
  const drafts: Draft[] = [];
  for (const check of command.checks) drafts.push(draftOf(state, check, drafts, nowMs));
  const granted = agreeOnWait(drafts, nowMs) ? drafts.filter(({ reason }) => !reason) : [];

  const wanted = granted.filter(({ repeats }) => !repeats).map(({ shared }) => shared.bucket);
  if (command.peek) {
    requireRoom(state, wanted, nowMs);
  } else {
    makeRoom(state, wanted, nowMs);
    for (const { shared, check } of drafts) state.adoptRate(shared.bucket, check);
    for (const draft of drafts) startBlockIfDue(state, draft, nowMs);
    for (const draft of granted) (draft.repeats ? shareGrant : spend)(state, draft, nowMs);
  }
  for (const { repeats, waitMs } of granted) if (repeats?.wait && waitMs === 0) state.ids.noteWoken(repeats);
  return { decisions: drafts.map((draft) => answer(state, draft, command.wantsGrants, nowMs)) };
}

/**
 * Moves grants to the time when their request will really go ahead, as another key is making it wait. A grant that
 * does not fit there is refused. Either way the old one is gone.
 */
export function postpone(state: KeyState, command: Command<"postpone">, nowMs: number): Reply<"postpone"> {
  for (const grant of command.grants) giveBack(state, grant, nowMs);
  const decisions = command.checks.map((check) => {
    const bucket = state.view(check, nowMs);
    const dueAtMs = nowMs + command.waitMs;
    const extra = fitsThen(bucket, check.cost, dueAtMs)
      ? 0
      : extraFor(state, bucket, check.cost, 0, [], nowMs);
    const permits = check.cost - extra;
    const draft: Draft = {
      check,
      shared: { bucket },
      permits,
      extra,
      pausedMs: pausedMs(state, bucket.policy, nowMs),
      readyInMs: 0,
      waitMs: command.waitMs,
    };
    if (fitsThen(bucket, permits, dueAtMs) && draft.pausedMs <= command.waitMs) {
      state.adoptRate(bucket, check);
      spend(state, draft, nowMs);
    } else {
      draft.reason = "limited";
      draft.readyInMs = waitMs(bucket.usage, permits, nowMs);
    }
    return answer(state, draft, true, nowMs);
  });
  return { decisions };
}

function fitsThen(bucket: Bucket, permits: number, dueAtMs: number): boolean {
  // A lease may be used at any time before it is due, so it is not enough to leave room for it by then.
  const isSpare = leasedPermits(bucket) === 0 || spareAt(bucket.usage, dueAtMs) >= permits;
  return permits === 0 || (isSpare && fitsAt(bucket.usage, permits, dueAtMs));
}

/** Lengthens the waits of the checks until they are all the same. Returns whether they are all granted. */
function agreeOnWait(drafts: Draft[], nowMs: number): boolean {
  const binding = drafts.filter(({ check }) => !check.shadow);
  while (binding.every(({ reason }) => !reason)) {
    const longestMs = binding.reduce((longest, { waitMs }) => Math.max(longest, waitMs), 0);
    const early = drafts.filter(({ reason, waitMs }) => !reason && waitMs < longestMs);
    if (early.length === 0) return true;
    for (const draft of early) schedule(draft, longestMs, nowMs);
  }
  return false;
}

function startBlockIfDue(state: KeyState, draft: Draft, nowMs: number): void {
  const { check, shared } = draft;
  if (!check.blockForMs || !isOverLimit(draft, nowMs)) return;
  const blockScope = shared.bucket.usage.rate.scope;
  shared.bucket = { ...shared.bucket, blockedUntilMs: nowMs + check.blockForMs, blockScope };
  state.put(shared.bucket);
}

function spend(state: KeyState, draft: Draft, nowMs: number): void {
  const { check, shared, extra } = draft;
  const { cost } = check;
  const { policy, client, uid, provisional } = shared.bucket;
  const readyAtMs = nowMs + Math.max(draft.readyInMs, draft.pausedMs);
  const [usage, timing] = book(shared.bucket.usage, cost - extra, readyAtMs, nowMs + draft.waitMs);
  const { dueAtMs, takenAtMs, rateChanges } = timing;
  const isSlot = hasSlots(usage.rate);
  // A waiter needs an id to ask about pauses when it wakes. The slices of a download are too many to ask.
  const isWaiter = draft.waitMs > 0 && cost > 0 && !check.shadow && !check.ignoresBlocks;
  const id = check.id ?? (isWaiter || (isSlot && cost > 0) ? state.newId() : undefined);
  const grant: Grant = { permits: cost, dueAtMs, takenAtMs, rateChanges, policy, client, bucketUid: uid, id };
  draft.grant = grant;
  shared.bucket = withUsage(shared.bucket, usage, cost - extra);
  if (id !== undefined || state.topUps.balanceOf(policy) > 0) shared.bucket = withAccount(shared.bucket);
  if (extra > 0) {
    [shared.bucket, grant.drawn] = draw(state.topUps, shared.bucket, extra, dueAtMs > usage.meter.atMs);
    if (extra === cost) grant.isPaid = true;
  }

  // Tracking costs the Worker a call, so it is done only where a refusal would block, or advise a long wait.
  if (
    check.provisional &&
    !isSlot &&
    (check.blockForMs || (!check.maxWaitMs && waitMs(usage, cost, nowMs) > NEGLIGIBLE_WAIT_MS))
  ) {
    grant.provisional = true;
    shared.bucket = { ...shared.bucket, provisional: [...provisional, timing] };
  }
  if (id !== undefined) {
    grant.serial = state.newUid();
    const usedAtMs = check.shadow ? nowMs : nowMs + draft.waitMs;
    const row = { grant, usedAtMs, holders: 1, wait: isWaiter ? ("reserved" as const) : undefined };
    state.ids.add({ policy, client, id }, row, usage, nowMs);
    state.markChanged();
  }
  if (cost === 0) return;
  if (id === undefined && extra === 0 && !grant.provisional && dueAtMs <= usage.meter.atMs)
    state.putGranted(shared.bucket, cost);
  else state.put(shared.bucket);
}

function shareGrant(state: KeyState, draft: Draft): void {
  const row = draft.repeats as IdRow;
  if (row.settledCost === undefined) draft.grant = row.grant;
  state.ids.share(row);
}

function answer(state: KeyState, draft: Draft, wantsGrant: boolean | undefined, nowMs: number) {
  const decision = decisionOn(state, draft, nowMs);
  if (wantsGrant) decision.grant = draft.grant;
  return decision;
}

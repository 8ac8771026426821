import { waitMs } from "../algorithms/availability.ts";
import { book, timeOf } from "../algorithms/count.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { withCount } from "./bucket.ts";
import { decisionOn, isOverLimit, type JudgedCheck, judge, schedule } from "./decision.ts";
import { makeRoom, requireRoom } from "./forget.ts";
import { bill } from "./history.ts";
import { addId, share } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { correctable, draw } from "./top-ups.ts";

/** A Worker may repeat any refusal for this long, so a `retryAfterMs` that is wrong by less needs no tracking. */
const NEGLIGIBLE_WAIT_MS = 1000;
const MAX_WOKEN = 10_000;

/** Decides the checks of one key together: all are granted, or none. A shadow check binds only itself. */
export function decideChecks(state: KeyState, command: Command<"check">, nowMs: number): Reply<"check"> {
  const all: JudgedCheck[] = [];
  for (const check of command.checks) all.push(judge(state, check, all, nowMs));
  const granted = agreeOnWait(all, nowMs) ? all.filter(({ reason }) => !reason) : [];

  const wanted = granted.filter(({ repeats }) => !repeats).map(({ shared }) => shared.bucket);
  if (command.peek) {
    requireRoom(state, wanted, nowMs);
  } else {
    makeRoom(state, wanted, nowMs);
    for (const { shared, check } of all) state.adoptRate(shared.bucket, check);
    for (const judged of all) startBlockIfDue(state, judged, nowMs);
    for (const judged of granted) grantTo(state, judged, nowMs);
  }
  for (const { repeats, waitMs } of granted)
    if (repeats?.wait && waitMs === 0) noteWoken(state, repeats.serial);
  const decisions = all.map((judged) => {
    const decision = decisionOn(state, judged, nowMs);
    if (command.wantsGrants) decision.grant = judged.grant;
    return decision;
  });
  return { decisions };
}

/** Lengthens the waits of the checks until they are all the same. Returns whether they are all granted. */
function agreeOnWait(all: JudgedCheck[], nowMs: number): boolean {
  const binding = all.filter(({ check }) => !check.shadow);
  while (binding.every(({ reason }) => !reason)) {
    const longestMs = binding.reduce((longest, { waitMs }) => Math.max(longest, waitMs), 0);
    const early = all.filter(({ reason, waitMs }) => !reason && waitMs < longestMs);
    if (early.length === 0) return true;
    for (const judged of early) schedule(judged, longestMs, nowMs);
  }
  return false;
}

function startBlockIfDue(state: KeyState, judged: JudgedCheck, nowMs: number): void {
  const { check, shared } = judged;
  if (!check.blockForMs || !isOverLimit(judged, nowMs)) return;
  const blockScope = shared.bucket.count.rate.scope;
  shared.bucket = { ...shared.bucket, blockedUntilMs: nowMs + check.blockForMs, blockScope };
  state.put(shared.bucket);
}

/** Takes a check's permits, or shares the grant that it repeats. */
export function grantTo(state: KeyState, judged: JudgedCheck, nowMs: number): void {
  const { check, shared, extra, repeats } = judged;
  if (repeats) {
    if (repeats.settledCost === undefined) judged.grant = repeats.grant;
    share(state, repeats);
    return;
  }
  const { cost } = check;
  const { policy, client, uid, provisional } = shared.bucket;
  const readyAtMs = nowMs + Math.max(judged.readyInMs, judged.pausedMs);
  const [count, timing] = book(shared.bucket.count, cost - extra, readyAtMs, nowMs + judged.waitMs);
  const { dueAtMs, takenAtMs, rateChanges } = timing;
  const isReserved = dueAtMs > timeOf(count);
  const isSlot = hasSlots(count.rate);
  // A waiter needs an id to ask about pauses when it wakes. The slices of a download are too many to ask.
  const isWaiter = judged.waitMs > 0 && cost > 0 && !check.shadow && !check.ignoresBlocks;
  const id = check.id ?? (isWaiter || (isSlot && cost > 0) ? newId(state) : undefined);
  const grant: Grant = { permits: cost, dueAtMs, takenAtMs, rateChanges, policy, client, bucketUid: uid, id };
  bill(state, check, shared.bucket, cost, takenAtMs);
  let bucket = withCount(shared.bucket, count, cost - extra);
  if (id !== undefined || state.topUpsLeft(policy) > 0) bucket = correctable(bucket);
  if (extra > 0) [bucket, grant.drawn] = draw(state, bucket, extra, isReserved ? takenAtMs : undefined);
  if (extra > 0 && extra === cost) grant.isPaid = true;

  // Tracking costs the Worker a call, so it is done only where a refusal would block, or name a long wait.
  const isCostly = () => !check.maxWaitMs && waitMs(count, cost, nowMs) > NEGLIGIBLE_WAIT_MS;
  if (check.provisional && !isSlot && (check.blockForMs || isCostly())) {
    grant.provisional = true;
    bucket = { ...bucket, provisional: [...provisional, timing] };
  }
  if (id !== undefined) {
    grant.serial = state.newUid();
    const usedAtMs = check.shadow ? nowMs : nowMs + judged.waitMs;
    const wait = isWaiter ? "reserved" : undefined;
    addId(state, bucket, { grant: { ...grant, id }, usedAtMs, holders: 1, wait }, nowMs);
  }
  judged.grant = grant;
  shared.bucket = bucket;
  if (cost === 0) return;
  if (id === undefined && extra === 0 && !grant.provisional && !isReserved) state.putGranted(bucket, cost);
  else state.put(bucket);
}

const newId = ({ newUid }: KeyState) => newUid().toString(36) + newUid().toString(36);

function noteWoken(state: KeyState, serial: number): void {
  if (!state.woken || state.woken.size >= MAX_WOKEN) state.woken = new Set();
  state.woken.add(serial);
}

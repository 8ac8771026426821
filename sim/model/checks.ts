import { type Bucket, HAND_IN_MS, lateMsOf, leasedOf, leasesOut, windowOf, withCount } from "./bucket.ts";
import { giveBack, repeated } from "./corrections.ts";
import type { Count } from "./count.ts";
import { type Grant, type Key, type Receipt, SLOT_ADVICE_MS } from "./key.ts";
import {
  type BucketDecision,
  type Check,
  Doubt,
  hasSlots,
  orNull,
  Rejection,
  type SentGrant,
  sum,
} from "./terms.ts";
import { withAccount } from "./top-ups.ts";

/** One check on its way to a decision. */
interface Case {
  check: Check;
  /** The checks of one bucket share this. */
  on: { bucket: Bucket };
  /** What it needs of the bucket, together with the earlier checks of that bucket, and what it needs of top-ups. */
  permits: number;
  extra: number;
  readyInMs: number;
  waitMs: number;
  reason?: string;
  repeats?: Receipt;
  grant?: Grant;
}

interface CheckCommand {
  checks: Check[];
  peek?: boolean;
  wantsGrants?: boolean;
}

/** `heard` is the real answer. Only the names that the object made up are taken from it: ids and sentGrants. */
export function check(key: Key, { checks, peek, wantsGrants }: CheckCommand, heard: BucketDecision[] = []) {
  const cases: Case[] = [];
  for (const asked of checks) cases.push(open(key, asked, cases));
  const granted = agree(key, cases) ? cases.filter(({ reason }) => !reason) : [];
  key.requireRoom(granted.map(({ on }) => on.bucket));
  if (!peek) {
    for (const { on, check } of cases) key.adopt(on.bucket, check);
    for (const one of cases) lockOutIfDue(key, one);
    for (const one of granted) {
      if (one.repeats) share(one, one.repeats);
      else spend(key, one, heard[cases.indexOf(one)]?.id);
    }
  }
  for (const { repeats, waitMs } of granted) if (repeats && waitMs === 0) repeats.isWoken = true;
  return { decisions: cases.map((one, index) => decisionOn(key, one, wantsGrants, heard[index])) };
}

export function postpone(
  key: Key,
  { checks, grants, waitMs }: { checks: Check[]; grants: SentGrant[]; waitMs: number },
  heard: BucketDecision[] = [],
) {
  for (const sent of grants) giveBack(key, sent);
  const decisions = checks.map((check, index) => {
    const bucket = key.view(check);
    const { count, policy } = bucket;
    const dueAtMs = key.nowMs + waitMs;
    const fits = (permits: number) =>
      permits === 0 ||
      ((leasedOf(bucket) === 0 || count.spareAt(dueAtMs) >= permits) && count.fitsAt(permits, dueAtMs));
    const extra = fits(check.cost) ? 0 : extraFor(count, check.cost, 0, key.topUps.balanceOf(policy));
    const permits = check.cost - extra;
    const one: Case = { check, on: { bucket }, permits, extra, readyInMs: 0, waitMs };
    if (fits(permits) && key.pausedMs(policy) <= waitMs) {
      key.adopt(bucket, check);
      spend(key, one, heard[index]?.id);
    } else Object.assign(one, { reason: "limited", readyInMs: count.waitMs(permits) });
    return decisionOn(key, one, true, heard[index]);
  });
  return { decisions };
}

function open(key: Key, check: Check, earlier: Case[]): Case {
  const { cost, id } = check;
  const bucket = key.view(check);
  const { policy, client, count } = bucket;
  const ofPolicy = earlier.filter(({ on }) => on.bucket.policy === policy);
  const twins = ofPolicy.filter(({ on }) => on.bucket.client === client);
  if (id !== undefined && twins.some((twin) => twin.check.id === id)) throw new Rejection(400);
  const taken = twins.at(-1)?.permits ?? 0;
  const repeats = repeated(key, bucket, check);
  const one: Case = {
    check,
    on: twins[0]?.on ?? { bucket },
    permits: taken,
    extra: 0,
    readyInMs: 0,
    waitMs: 0,
    repeats,
  };

  if (repeats) one.readyInMs = Math.max(0, repeats.usedAtMs - key.nowMs);
  else {
    const balance = key.topUps.balanceOf(policy);
    one.extra = extraFor(count, cost, taken, balance - sum(ofPolicy, ({ extra }) => extra));
    // One that has to wait for the next window even so needs top-ups only for what that window cannot hold.
    if (check.maxWaitMs && windowOf(bucket) && taken + cost - one.extra > count.remaining)
      one.extra = Math.min(one.extra, Math.max(0, taken + cost - count.rate.limit));
    one.permits += cost - one.extra;
    const isPaid = cost === 0 ? balance > 0 : one.extra === cost;
    if (!isPaid) one.readyInMs = count.waitMs(one.permits);
  }

  const blockedMs = repeats ? key.adminBlockedMs(policy) : key.blockedMs(bucket, check.client);
  if (blockedMs > 0 && !check.ignoresBlocks) one.reason = "blocked";
  else if (one.readyInMs === Infinity) one.reason = "cost-exceeds-limit";
  else schedule(key, one, 0);
  return one;
}

/** Top-ups pay for what a count cannot grant now, after `taken`, as far as they reach. */
function extraFor(count: Count, cost: number, taken: number, balance: number): number {
  if (balance <= 0 || hasSlots(count.rate) || count.waitMs(taken + cost) === 0) return 0;
  return Math.max(0, Math.min(balance, cost - Math.max(0, count.remaining - taken)));
}

const patienceMsOf = ({ check, on }: Case) => (hasSlots(on.bucket.count.rate) ? 0 : (check.maxWaitMs ?? 0));

/** Finds the shortest wait of at least `leastMs`, at the end of the queue or in a vacancy. */
function schedule(key: Key, one: Case, leastMs: number): void {
  const { count, policy } = one.on.bucket;
  const fromMs = Math.max(leastMs, key.pausedMs(policy));
  const isInReach = one.repeats || Math.max(one.readyInMs, key.pausedMs(policy)) <= patienceMsOf(one);
  const vacancyMs = one.repeats ? Infinity : count.vacancyInMs(one.permits, fromMs);
  const waitMs = Math.min(
    isInReach ? Math.max(one.readyInMs, fromMs) : Infinity,
    vacancyMs <= patienceMsOf(one) ? vacancyMs : Infinity,
  );
  if (waitMs === Infinity) one.reason = "limited";
  else one.waitMs = waitMs;
}

/** The checks of one key go ahead together, or not at all. A shadow check binds only itself. */
function agree(key: Key, cases: Case[]): boolean {
  const binding = cases.filter(({ check }) => !check.shadow);
  if (binding.some(({ reason }) => reason)) return false;
  const longestMs = Math.max(0, ...binding.map(({ waitMs }) => waitMs));
  const early = cases.filter(({ reason, waitMs }) => !reason && waitMs < longestMs);
  for (const one of early) schedule(key, one, longestMs);
  return early.length === 0 || agree(key, cases);
}

const ifGivenBack = ({ count, provisional }: Bucket) =>
  provisional.reduceRight((left, one) => left.refund(one), count);

const ifLeasesReturn = (bucket: Bucket, count: Count) =>
  leasesOut(bucket)
    .filter(({ dueAtMs }) => dueAtMs <= count.atMs)
    .reduce((left, lease) => left.refund(lease), count).withoutSetAside;

/** Only a refusal that is the caller's own doing starts a block. */
function lockOutIfDue(key: Key, { check, on, reason, permits }: Case): void {
  const { bucket } = on;
  if (!check.blockForMs || reason !== "limited" || key.pausedMs(bucket.policy) > 0) return;
  const leastMs = ifLeasesReturn(bucket, ifGivenBack(bucket)).waitMs(permits);
  if (leastMs <= (check.maxWaitMs ?? 0) + lateMsOf(bucket)) return;
  on.bucket = {
    ...bucket,
    lockout: { untilMs: key.nowMs + check.blockForMs, scope: bucket.count.rate.scope },
  };
  key.put(on.bucket);
}

function share(one: Case, receipt: Receipt): void {
  if (receipt.settledCost !== undefined) return;
  receipt.holders++;
  one.grant = receipt.first;
}

function spend(key: Key, one: Case, madeUpId = "missing"): void {
  const { check, on, extra, waitMs } = one;
  const { cost, shadow } = check;
  const { policy, client, provisional } = on.bucket;
  const { nowMs } = key;
  const readyAtMs = nowMs + Math.max(one.readyInMs, key.pausedMs(policy));
  const [count, booking] = on.bucket.count.book(cost - extra, readyAtMs, nowMs + waitMs);
  if (count.queue.length > 300) throw new Doubt("too long a queue to replay for every check");
  const isSlot = hasSlots(count.rate);
  const isWaiter = waitMs > 0 && cost > 0 && !shadow && !check.ignoresBlocks;
  const id = check.id ?? (isWaiter || (isSlot && cost > 0) ? madeUpId : undefined);
  const isProvisional =
    check.provisional &&
    !isSlot &&
    Boolean(check.blockForMs || (!check.maxWaitMs && count.waitMs(cost) > 1000));
  const booked = withCount(on.bucket, count, cost - extra);
  const hasAccount = id !== undefined || key.topUps.balanceOf(policy) > 0;
  const [paid, drawn] = key.topUps.pay(
    hasAccount ? withAccount(booked) : booked,
    extra,
    booking.dueAtMs > nowMs,
  );
  const grant = { ...booking, permits: cost, policy, client, id, isProvisional, drawn, own: cost - extra };
  one.grant = grant;
  on.bucket = { ...paid, provisional: isProvisional ? [...provisional, booking] : provisional };
  if (cost > 0) key.put(on.bucket);
  if (id === undefined) return;
  key.remember(
    {
      grant,
      first: grant,
      usedAtMs: nowMs + (shadow ? 0 : waitMs),
      holders: 1,
      wait: isWaiter ? "reserved" : undefined,
    },
    count,
  );
}

function decisionOn(key: Key, one: Case, wantsGrant: boolean | undefined, heard: BucketDecision | undefined) {
  const { check, on, reason, repeats, grant } = one;
  const { count, policy } = on.bucket;
  const [blockedMs, pausedMs] = [key.blockedMs(on.bucket, check.client), key.pausedMs(policy)];
  const figures = key.figuresOf(on.bucket);
  const isSlot = hasSlots(count.rate);
  if (grant && heard?.grant) key.noteSent(heard.grant, grant);
  return {
    ...figures,
    remaining: blockedMs + pausedMs > 0 ? 0 : figures.remaining,
    reason,
    waitMs: reason ? 0 : one.waitMs,
    id: isSlot || one.waitMs > 0 ? grant?.id : undefined,
    unit: isSlot ? "concurrent-requests" : undefined,
    paused: pausedMs > 0 || (repeats?.wait === "paused" && one.readyInMs > 0) || undefined,
    replayed: (!reason && repeats && true) || undefined,
    grant:
      wantsGrant && grant
        ? { permits: grant.permits, provisional: grant.isProvisional || undefined }
        : undefined,
    ...(reason ? adviceOn(key, one, blockedMs, pausedMs) : { retryAfterMs: 0, pending: undefined }),
  };
}

/** Behind grants that may yet come back, and behind leases, the time to retry is the least that the wait can be. */
function adviceOn(key: Key, one: Case, blockedMs: number, pausedMs: number) {
  const { check, on, reason, permits, readyInMs } = one;
  const { bucket } = on;
  const lacksSlot = hasSlots(bucket.count.rate) && readyInMs > 0 && readyInMs < Infinity;
  const mayShorten = !one.repeats && bucket.provisional.length > 0;
  const ownMs = Math.min(readyInMs, mayShorten ? ifGivenBack(bucket).waitMs(permits) : Infinity);
  const leastMs = Math.max(pausedMs, lacksSlot ? 0 : ownMs);
  const handInMs = Math.min(...leasesOut(bucket).map(({ dueAtMs }) => dueAtMs + HAND_IN_MS - key.nowMs));
  const afterLeasesMs = handInMs < Infinity ? ifLeasesReturn(bucket, bucket.count).waitMs(permits) : 0;
  const soonestMs = lacksSlot ? SLOT_ADVICE_MS : Math.min(leastMs, Math.max(handInMs, afterLeasesMs));
  const standsMs =
    reason === "blocked"
      ? blockedMs
      : Math.min(leastMs, bucket.count.vacancyInMs(permits)) - (check.maxWaitMs ?? 0);
  return {
    retryAfterMs: orNull(Math.max(1, soonestMs, pausedMs, check.ignoresBlocks ? 0 : blockedMs)),
    pending: (reason === "limited" && leastMs <= patienceMsOf(one)) || undefined,
    standsMs: check.maxWaitMs ? Math.max(0, Math.min(standsMs, 60_000)) : undefined,
  };
}

import {
  type Bucket,
  charged,
  idLifeMs,
  isForgettable,
  isIdle,
  leasedOf,
  newBucket,
  refilled,
  windowOf,
} from "./bucket.ts";
import { longestMs } from "./calendar.ts";
import type { Booking, Count } from "./count.ts";
import type { Lot } from "./lots.ts";
import { periodMsAt } from "./meters.ts";
import { Named } from "./named.ts";
import { isSameRate, underRate } from "./rate-change.ts";
import {
  type BucketRef,
  type Figures,
  hasSlots,
  type Rate,
  Rejection,
  type SentGrant,
  sum,
} from "./terms.ts";
import { TopUps } from "./top-ups.ts";

export const EVERY_POLICY = "*";
export const SLOT_ADVICE_MS = 1000;
const MAX_POLICIES = 100;
const DAY_MS = 86_400_000;

export interface Grant extends Booking {
  policy: string;
  client: string;
  id?: string;
  /** The top-ups that paid for it, unless those are in its window's account. */
  drawn: Lot[];
  /** What the bucket itself gave for it. */
  own: number;
  isProvisional?: boolean;
}

/** What is remembered under an id. */
export interface Receipt {
  grant: Grant;
  /** The grant as its callers know it. A pause or a renewal moves `grant`, and leaves this. */
  first: Grant;
  usedAtMs: number;
  holders: number;
  wait?: "reserved" | "paused";
  isWoken?: boolean;
  settledCost?: number;
  settledAtMs?: number;
  /** The cost of a settle that came before its grant, as one from an outage may. */
  earlyCost?: number;
  endsAtMs: number;
}

interface Stored {
  value: string;
  endsAtMs: number;
  after?: string;
}

/** All that one key must remember. Policies are named in lower case. */
export class Key {
  nowMs = 0;
  readonly buckets = new Map<string, Bucket>();
  readonly rates = new Map<string, { rate: Rate; endsAtMs: number; ownRate?: Rate }>();
  readonly blocks = new Map<string, number>();
  readonly pauses = new Map<string, number>();
  readonly topUps = new TopUps();
  readonly #named = new Named(() => this.topUps.byPolicy.size + this.rates.size > 0);
  readonly topUpIds = new Map<string, { permits: number; addedAtMs: number }>();
  /** They are in the order in which they were last made or moved. */
  readonly receipts = new Map<string, Receipt>();
  readonly #grants = new Map<string, Grant>();
  plan: (Stored & { policies: BucketRef[] }) | undefined;
  anchor: Stored | undefined;

  find(policy: string, client: string): Bucket | undefined {
    return this.buckets.get(`${policy} ${client}`);
  }

  put(bucket: Bucket): void {
    this.buckets.set(`${bucket.policy} ${bucket.client}`, bucket);
  }

  forget(isForgotten: (bucket: Bucket) => boolean): void {
    for (const [name, bucket] of this.buckets) if (isForgotten(bucket)) this.buckets.delete(name);
  }

  bucketsOf(policy: string): Bucket[] {
    return [...this.buckets.values()].filter((bucket) => bucket.policy === policy);
  }

  /** The rate that applies while none is stored: that of the stored plan, the caller's plan, or the last that was named. */
  ownRate(ref: BucketRef, atMs = this.nowMs): Rate | undefined {
    if (!ref.plans) return ref.rate;
    const inUse = this.#rateInUse(ref, ref.rate, atMs);
    const clientsOwn = inUse?.scope === "per-client" ? inUse.plan : undefined;
    const plan =
      this.plan?.value ?? ref.plan ?? clientsOwn ?? this.#named.planOf(ref.policy, atMs) ?? inUse?.plan;
    return ref.plans.find((rate) => rate.plan === plan) ?? ref.rate;
  }

  rateInForce(ref: BucketRef, atMs = this.nowMs): Rate | undefined {
    const stored = this.rates.get(ref.policy);
    const rate = stored && atMs < stored.endsAtMs ? stored.rate : this.ownRate(ref, atMs);
    if (rate?.algorithm !== "fixed-window") return rate;
    // A day that states when it begins does not follow the key's billing instant.
    if ((rate.timeZone || rate.anchor) && longestMs(rate) <= DAY_MS) return rate;
    if (this.anchor) return { ...rate, anchor: this.anchor.value };
    const inUse = this.#rateInUse(ref, rate, atMs);
    const anchor =
      ref.anchor ?? (inUse?.isAnchorFromCheck ? inUse.anchor : this.#named.anchorOf(ref.policy, atMs));
    return anchor ? { ...rate, anchor, isAnchorFromCheck: true } : rate;
  }

  #rateInUse(ref: BucketRef, like: Rate | undefined, atMs: number): Rate | undefined {
    const bucket = like && this.find(ref.policy, clientOf(ref, like));
    const rate = bucket?.count.rate;
    return bucket && (rate?.plan || rate?.isAnchorFromCheck) && !isIdle(bucket, atMs) ? rate : undefined;
  }

  /** The bucket under the rate in force. Looking changes nothing. */
  view(ref: BucketRef, atMs = this.nowMs): Bucket {
    const rate = this.rateInForce(ref, atMs);
    if (!rate) throw new Rejection(404);
    const client = clientOf(ref, rate);
    const known = this.find(ref.policy, client);
    const bucket = known ? underRate(refilled(known, atMs), rate) : newBucket(ref.policy, client, rate, atMs);
    return charged(
      bucket,
      sum(this.#unmerged(bucket), ({ count, unmerged }) => Math.min(unmerged, count.at(atMs).used)),
    );
  }

  /** After a change of scope, an overall count takes over what the clients have used. */
  #unmerged({ policy, count: { rate } }: Bucket): Bucket[] {
    if (rate.scope !== "overall" || hasSlots(rate)) return [];
    return this.bucketsOf(policy).filter(({ client, unmerged }) => client !== "" && unmerged > 0);
  }

  /** From here on the viewed bucket's rate refills it, even if nothing was granted. */
  adopt(bucket: Bucket, ref?: BucketRef): void {
    const { policy, client, count } = bucket;
    const [known, merged] = [this.find(policy, client), this.#unmerged(bucket)];
    for (const one of merged) this.put({ ...one, unmerged: 0 });
    if (merged.length > 0 || (known && !isSameRate(known.count.rate, count.rate))) this.put(bucket);
    if (!ref) return;
    const window = windowOf(bucket);
    this.#named.note(ref, window && window.endMs + longestMs(count.rate));
    const stored = this.rates.get(policy);
    if (stored) stored.ownRate = this.ownRate(ref) ?? stored.ownRate;
  }

  adoptAll(ref: BucketRef, atMs = this.nowMs): void {
    if (this.bucketsOf(ref.policy).length === 0 || !this.rateInForce(ref, atMs)) return;
    for (const { client } of this.bucketsOf(ref.policy)) this.adopt(this.view({ ...ref, client }, atMs));
    this.repayTopUps(atMs);
  }

  /** Any command's rate settles what top-ups owe or are owed, before the command is carried out. */
  repayUnder(ref: BucketRef): void {
    if (this.bucketsOf(ref.policy).length === 0 || !this.rateInForce(ref)) return;
    const bucket = this.view(ref);
    const repaid = this.topUps.repay(bucket, this.nowMs);
    if (repaid === bucket) return;
    this.adopt(bucket);
    this.put(repaid);
  }

  repayTopUps(atMs = this.nowMs): void {
    for (const bucket of this.buckets.values())
      if (bucket.account && bucket.count.atMs === atMs) this.put(this.topUps.repay(bucket, atMs));
  }

  /** The plan that a trial interrupted comes back. Without one, the plan that was last named applies. */
  endPlan(policies: BucketRef[], atMs = this.nowMs): void {
    const after = this.plan?.after;
    this.plan = after ? { value: after, endsAtMs: Infinity, policies: [] } : undefined;
    for (const ref of policies.filter(({ policy }) => this.bucketsOf(policy).length > 0))
      this.adoptAll({ ...ref, plan: ref.plans && (this.#named.planOf(ref.policy, atMs) ?? "") }, atMs);
  }

  endAnchor(): void {
    const after = this.anchor?.after;
    this.anchor = after ? { value: after, endsAtMs: Infinity } : undefined;
  }

  /** Moves to the time of a command. What has ended meanwhile did so at its own time. */
  advance(nowMs: number): void {
    const { plan, anchor } = this;
    this.nowMs = nowMs;
    if (anchor && anchor.endsAtMs <= nowMs) this.endAnchor();
    if (plan && plan.endsAtMs <= nowMs) this.endPlan(plan.policies, plan.endsAtMs);
    for (const [policy, { endsAtMs, ownRate }] of this.rates) {
      if (endsAtMs > nowMs) continue;
      this.rates.delete(policy);
      this.adoptAll({ policy, rate: ownRate }, endsAtMs);
    }
    for (const policy of [...this.topUps.byPolicy.keys()]) this.topUps.add(policy, [], nowMs);
    this.#named.noteLapses(nowMs, (policy) =>
      this.bucketsOf(policy).some((one) => !isForgettable(one, nowMs)),
    );
  }

  figuresOf(bucket: Bucket): Figures {
    const { count, drawn, policy } = bucket;
    return {
      limit: count.rate.limit,
      periodMs: periodMsAt(count.rate, this.nowMs),
      used: Math.max(0, count.used + drawn - leasedOf(bucket)),
      remaining: count.remaining + this.topUps.balanceOf(policy),
      resetMs: Math.min(count.resetMs, hasSlots(count.rate) ? SLOT_ADVICE_MS : Infinity),
    };
  }

  pausedMs(policy: string): number {
    return Math.max(0, (this.pauses.get(policy) ?? 0) - this.nowMs);
  }

  adminBlockedMs(policy: string): number {
    return Math.max(0, ...[policy, EVERY_POLICY].map((name) => (this.blocks.get(name) ?? 0) - this.nowMs));
  }

  /** A lockout binds those whom it bound when it began, whatever the scope has become. */
  blockedMs(bucket: Bucket, caller = ""): number {
    const [own, common] = [this.find(bucket.policy, caller), this.find(bucket.policy, "")];
    const binding = [bucket, own, common?.lockout.scope === "overall" ? common : undefined];
    const lockedMs = binding.map((one) => (one?.lockout.untilMs ?? 0) - this.nowMs);
    return Math.max(this.adminBlockedMs(bucket.policy), ...lockedMs);
  }

  receiptOf(
    { policy, client }: Pick<Grant, "policy" | "client">,
    id: string | undefined,
  ): Receipt | undefined {
    const receipt = id === undefined ? undefined : this.receipts.get(`${policy} ${client} ${id}`);
    return receipt && this.nowMs < receipt.endsAtMs ? receipt : undefined;
  }

  /** `count` has the grant. A slot's id lasts for as long as the slot can be held. */
  remember(receipt: Omit<Receipt, "endsAtMs">, count: Count): void {
    const { policy, client, id } = receipt.grant;
    const [fromMs, periodMs] = [Math.max(receipt.usedAtMs, this.nowMs), periodMsAt(count.rate, this.nowMs)];
    const lifeMs = idLifeMs(Math.max(periodMs, this.nowMs + count.resetMs - fromMs));
    const endsAtMs = fromMs + Math.max(lifeMs, hasSlots(count.rate) ? periodMs : 0);
    this.receipts.delete(`${policy} ${client} ${id}`);
    this.receipts.set(`${policy} ${client} ${id}`, { ...receipt, isWoken: false, endsAtMs });
  }

  /** A key holds only so many policies that are in use. */
  requireRoom(wanted: Bucket[]): void {
    if (this.buckets.size + wanted.length < MAX_POLICIES / 2) return;
    const inUse = [...wanted, ...[...this.buckets.values()].filter((bucket) => !isIdle(bucket, this.nowMs))];
    if (new Set(inUse.map(({ policy }) => policy)).size > MAX_POLICIES) throw new Rejection(400);
  }

  forgetWoken(): void {
    for (const receipt of this.receipts.values()) receipt.isWoken = false;
  }

  noteSent(sent: SentGrant, grant: Grant): void {
    this.#grants.set(nameOf(sent), grant);
  }

  grantOf(sent: SentGrant): Grant | undefined {
    return this.#grants.get(nameOf(sent));
  }
}

const nameOf = (sent: SentGrant) => JSON.stringify({ ...sent, permits: undefined });

const clientOf = ({ client = "" }: BucketRef, { scope }: Rate) => (scope === "per-client" ? client : "");

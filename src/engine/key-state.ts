import { type FixedWindowRate, hasSlots, isSameRate, type Rate } from "../algorithms/rate.ts";
import { inUse } from "../algorithms/room.ts";
import { advance, take } from "../algorithms/usage.ts";
import { WeirError } from "../error.ts";
import { balanced, hasMetTopUps, isBalanced } from "./account.ts";
import { type Bucket, freshBucket, isIdle, keptUntilMs, NO_CLIENT, refill, withUsage } from "./bucket.ts";
import { Ids, type IdTable } from "./ids.ts";
import { LastNamed } from "./last-named.ts";
import { rateForPlan, type StoredAnchor, type StoredPlan, withAnchor } from "./plans.ts";
import type { BucketRef } from "./protocol.ts";
import { changeRate } from "./rate-change.ts";
import { memoryRows, type Rows } from "./rows.ts";
import { TopUps } from "./top-ups.ts";

export interface StoredRate {
  rate: Rate;
  endsAtMs: number;
  /** The policy's own rate as it was last heard, which takes over at the end. */
  ownRate?: Rate;
}

/** What has happened since storage was last told. */
export interface Changes {
  /** The clients whose record must be written. What is not in a bucket counts as `NO_CLIENT`'s. */
  clients: Set<string>;
  /** Plain grants, which write-ahead credit may cover, by their bucket's uid. */
  grants: Map<number, { bucket: Bucket; permits: number }>;
}

/** Everything that one key remembers, in memory. End times that never come are `Infinity`. */
export class KeyState {
  readonly rates = new Map<string, StoredRate>();
  /** When each block that an admin set ends, by policy or `ALL_POLICIES`. */
  readonly blocks = new Map<string, number>();
  /** When each policy's pause ends. */
  readonly pauses = new Map<string, number>();
  readonly topUps = new TopUps(() => this.markChanged());
  plan: StoredPlan | undefined;
  anchor: StoredAnchor | undefined;
  /** A wrong plan would cost a key its top-ups, and its checks' plan must still be known when its own rate ends. */
  readonly named = new LastNamed(
    () => this.markChanged(),
    () => this.topUps.byPolicy.size + this.rates.size > 0,
  );
  readonly ids: Ids;
  /** These are read one at a time. The key's storage is kept for them until `rowsEndAtMs`. */
  readonly rows: Rows;
  rowsEndAtMs = 0;
  /** While this is false, no window needs balancing. */
  hasUsedTopUps = false;
  readonly newUid: () => number;
  /** The buckets are found by policy, and then by client. */
  readonly #buckets = new Map<string, Map<string, Bucket>>();
  #changes: Changes = { clients: new Set(), grants: new Map() };
  /** The buckets that top-ups have paid for, and that the command under way has changed. */
  readonly #toBalance: Bucket[] = [];

  constructor(idTable: IdTable, random: () => number, rows = memoryRows()) {
    this.ids = new Ids(idTable);
    this.rows = rows;
    // A uid is drawn and not counted, since a key that has been idle remembers no count.
    this.newUid = () => Math.floor(random() * Number.MAX_SAFE_INTEGER);
  }

  newId(): string {
    return this.newUid().toString(36) + this.newUid().toString(36);
  }

  keepRow(name: string, value: object, untilMs: number): void {
    this.rows.put(name, value);
    if (untilMs <= this.rowsEndAtMs) return;
    this.rowsEndAtMs = untilMs;
    this.markChanged();
  }

  endRows(): void {
    if (this.rowsEndAtMs === 0) return;
    this.rowsEndAtMs = 0;
    this.markChanged();
  }

  /** The policies that the key remembers something of for an admin, beside their blocks. */
  get configuredPolicies(): string[] {
    return [...this.rates.keys(), ...this.topUps.byPolicy.keys()];
  }

  /** How many buckets and overrides the key has. It holds no more policies than that, and no more clients. */
  get occupantCount(): number {
    let count = this.rates.size + this.topUps.byPolicy.size + this.blocks.size + this.pauses.size;
    for (const group of this.#buckets.values()) count += group.size;
    return count;
  }

  /** Names match in any letter case, and a key keeps the spelling that it met first, or else one of `others`. */
  spell(policy: string, others: string[] = []): string {
    if (this.#buckets.has(policy)) return policy;
    const known = [
      ...this.#buckets.keys(),
      ...this.configuredPolicies,
      ...this.blocks.keys(),
      ...this.pauses.keys(),
      ...this.named.byPolicy.keys(),
      ...this.ids.policies,
      ...others,
    ];
    return known.find((name) => name.toLowerCase() === policy.toLowerCase()) ?? policy;
  }

  /** The rate that applies while none is stored. */
  ownRate(ref: BucketRef, nowMs: number): Rate | undefined {
    if (!ref.plans) return ref.rate;
    return rateForPlan(ref, this.plan, ref.plan === undefined ? this.#lastPlan(ref, nowMs) : undefined);
  }

  rateInForce(ref: BucketRef, nowMs: number): Rate | undefined {
    const stored = this.rates.get(ref.policy);
    const rate = stored && nowMs < stored.endsAtMs ? stored.rate : this.ownRate(ref, nowMs);
    if (rate?.algorithm !== "fixed-window") return rate;
    return withAnchor(rate, this.anchor, ref.anchor ?? this.#lastAnchor(ref, rate, nowMs));
  }

  /** Each client of a key may have been given a plan of its own, so a client's bucket has the first say. */
  #lastPlan(ref: BucketRef, nowMs: number): string | undefined {
    const inUse = this.#rateInUse(ref, ref.rate, nowMs);
    if (inUse?.scope === "per-client" && inUse.plan) return inUse.plan;
    return this.named.planOf(ref.policy, nowMs) ?? inUse?.plan;
  }

  /** A caller who leaves the anchor out cannot move the end of a billing month. */
  #lastAnchor(ref: BucketRef, rate: Rate, nowMs: number): string | undefined {
    const inUse = this.#rateInUse(ref, rate, nowMs) as FixedWindowRate | undefined;
    return inUse?.isAnchorFromCheck ? inUse.anchor : this.named.anchorOf(ref.policy, nowMs);
  }

  /** The rate of the bucket, if an earlier command chose it and the bucket is still in use. */
  #rateInUse(ref: BucketRef, like: Rate | undefined, nowMs: number): Rate | undefined {
    const known = like && this.find(ref.policy, clientUnder(like, ref));
    const rate = known?.usage.rate;
    return known && rate && (rate.plan || "isAnchorFromCheck" in rate) && !isIdle(known, nowMs)
      ? rate
      : undefined;
  }

  find(policy: string, client: string): Bucket | undefined {
    return this.#buckets.get(policy)?.get(client);
  }

  /** One policy's buckets, or all. */
  buckets(policy?: string): Bucket[] {
    if (policy !== undefined) return [...(this.#buckets.get(policy)?.values() ?? [])];
    const all: Bucket[] = [];
    for (const group of this.#buckets.values()) for (const bucket of group.values()) all.push(bucket);
    return all;
  }

  bucketsOfClient(client: string): Bucket[] {
    return [...this.#buckets.values()].flatMap((group) => group.get(client) ?? []);
  }

  /** The bucket as it stands now, under the rate in force. Viewing it changes nothing. */
  view(ref: BucketRef, nowMs: number): Bucket {
    const rate = this.rateInForce(ref, nowMs);
    if (!rate) {
      throw new WeirError(
        404,
        `policy: "${ref.policy}" is not configured, and this key has no rate stored for it`,
      );
    }
    const client = clientUnder(rate, ref);
    const known = this.find(ref.policy, client);
    const bucket = known
      ? changeRate(refill(known, nowMs), rate, nowMs, this.newUid)
      : freshBucket(ref.policy, client, this.newUid(), rate, nowMs);
    let permits = 0;
    for (const { usage, unmerged = Infinity } of this.#unmerged(bucket))
      permits += Math.min(unmerged, inUse(advance(usage, nowMs)));
    return permits === 0 ? bucket : withUsage(bucket, take(bucket.usage, permits), permits);
  }

  /** The clients whose usage an overall count has yet to take over, after a change of scope. */
  #unmerged({ policy, usage: { rate } }: Bucket): Bucket[] {
    const group = rate.scope === "overall" && !hasSlots(rate) ? this.#buckets.get(policy) : undefined;
    if (!group || (group.size === 1 && group.has(NO_CLIENT))) return [];
    return [...group.values()].filter(({ client, unmerged }) => client !== NO_CLIENT && unmerged !== 0);
  }

  /**
   * Makes the rate of a viewed bucket the one that refills it from now on, even if nothing is granted. `ref` has
   * the policy's own rate, which a stored one may be overriding.
   */
  adoptRate(bucket: Bucket, ref?: BucketRef): void {
    const known = this.find(bucket.policy, bucket.client);
    const merged = this.#unmerged(bucket);
    for (const one of merged) this.put({ ...one, unmerged: 0 });
    if (merged.length > 0 || (known && !isSameRate(known.usage.rate, bucket.usage.rate))) this.put(bucket);
    if (ref) this.named.note(ref, bucket);
    const stored = this.rates.get(bucket.policy);
    const ownRate = stored && ref && this.ownRate(ref, bucket.usage.meter.atMs);
    if (!stored || !ownRate || (stored.ownRate && isSameRate(stored.ownRate, ownRate))) return;
    this.rates.set(bucket.policy, { ...stored, ownRate });
    this.markChanged();
  }

  /** Brings all of a policy's buckets under the rate in force at `atMs`, if there is one. */
  applyRate(ref: BucketRef, atMs: number): void {
    if (!this.rateInForce(ref, atMs)) return;
    for (const { client } of this.buckets(ref.policy)) this.adoptRate(this.view({ ...ref, client }, atMs));
    this.balanceTopUps(atMs);
  }

  /** Call this before a command, as its rate may be the first news that a raise has begun or ended. */
  balanceUnder(refs: BucketRef[], nowMs: number): void {
    for (const ref of refs) {
      const bucket = this.#buckets.has(ref.policy) && this.rateInForce(ref, nowMs) && this.view(ref, nowMs);
      if (!bucket || isBalanced(bucket, nowMs)) continue;
      this.adoptRate(bucket);
      this.put(bucket);
    }
    this.balanceTopUps(nowMs);
  }

  /** Balances the windows that have changed, by a refund or by another limit. */
  balanceTopUps(nowMs: number): void {
    for (const { policy, client } of this.#toBalance) {
      const bucket = this.find(policy, client);
      if (bucket && !isBalanced(bucket, nowMs)) this.put(balanced(this.topUps, bucket, nowMs));
    }
    this.#toBalance.length = 0;
  }

  /** The plan that a trial interrupted comes back. Without one, the plan that was last named applies. */
  endPlan(policies: BucketRef[], atMs: number): void {
    const after = this.plan?.after;
    this.plan = after ? { name: after, endsAtMs: Infinity, ownRates: [] } : undefined;
    this.markChanged();
    for (const ref of policies) {
      const policy = this.spell(ref.policy);
      this.applyRate({ ...ref, policy, plan: this.named.planOf(policy, atMs) ?? "" }, atMs);
    }
  }

  endAnchor(): void {
    const after = this.anchor?.after;
    this.anchor = after ? { anchor: after, endsAtMs: Infinity } : undefined;
    this.markChanged();
  }

  /** Ends the overrides whose time is up. A rate or a plan ends as of its own time, so it refills nothing after that. */
  endOverrides(nowMs: number): void {
    const { plan, anchor } = this;
    if (anchor && anchor.endsAtMs <= nowMs) this.endAnchor();
    if (plan && plan.endsAtMs <= nowMs) this.endPlan(plan.ownRates, plan.endsAtMs);
    for (const [policy, { endsAtMs, ownRate }] of this.rates) {
      if (nowMs < endsAtMs) continue;
      this.rates.delete(policy);
      this.markChanged();
      this.applyRate({ policy, rate: ownRate }, endsAtMs);
    }
    this.topUps.dropEnded(nowMs);
  }

  /** Puts a bucket in memory only. */
  restore(bucket: Bucket): void {
    const group = this.#buckets.get(bucket.policy) ?? new Map<string, Bucket>();
    this.#buckets.set(bucket.policy, group.set(bucket.client, bucket));
    if (!hasMetTopUps(bucket) && !bucket.former.some(hasMetTopUps)) return;
    this.hasUsedTopUps = true;
    this.#toBalance.push(bucket);
  }

  put(bucket: Bucket): void {
    this.restore(bucket);
    this.markChanged(bucket.client);
  }

  /** Puts a bucket whose only change is that it granted `permits` with no wait. */
  putGranted(bucket: Bucket, permits: number): void {
    // The permits that a crash takes from a bucket would be made up from its top-ups, which do not come back.
    if (this.topUps.balanceOf(bucket.policy) > 0) this.markChanged(bucket.client);
    this.restore(bucket);
    const { grants } = this.#changes;
    grants.set(bucket.uid, { bucket, permits: permits + (grants.get(bucket.uid)?.permits ?? 0) });
  }

  forget(buckets: Bucket[]): void {
    for (const { policy, client } of buckets) {
      const group = this.#buckets.get(policy);
      group?.delete(client);
      if (group?.size === 0) this.#buckets.delete(policy);
      this.markChanged(client);
    }
  }

  markChanged(client = NO_CLIENT): void {
    this.#changes.clients.add(client);
  }

  takeChanges(): Changes {
    const changes = this.#changes;
    this.#changes = { clients: new Set(), grants: new Map() };
    return changes;
  }

  /** Drops whatever can no longer affect a decision. */
  forgetIdle(nowMs: number): void {
    this.endOverrides(nowMs);
    this.forget(this.buckets().filter((bucket) => keptUntilMs(bucket, nowMs) <= nowMs));
    this.named.dropLapsed(nowMs, this.#buckets);
    if (this.rowsEndAtMs <= nowMs) this.endRows();
    for (const endTimesMs of [this.blocks, this.pauses]) {
      for (const [policy, endsAtMs] of endTimesMs) {
        if (endsAtMs > nowMs) continue;
        endTimesMs.delete(policy);
        this.markChanged();
      }
    }
  }

  get overrideEndTimesMs(): number[] {
    const stored: number[] = [];
    for (const one of [...this.rates.values(), this.plan, this.anchor]) if (one) stored.push(one.endsAtMs);
    if (this.plan?.after || this.anchor?.after) stored.push(Infinity);
    return [...stored, ...this.blocks.values(), ...this.topUps.endTimesMs];
  }

  /** Lists, for each thing that is remembered, when it can be forgotten. */
  endTimesMs(nowMs: number): number[] {
    return [
      ...this.buckets().map((bucket) => keptUntilMs(bucket, nowMs)),
      ...this.overrideEndTimesMs,
      ...this.pauses.values(),
      ...[this.ids.endsAtMs, this.rowsEndAtMs, ...this.named.endTimesMs].filter(
        (endsAtMs) => endsAtMs > nowMs,
      ),
    ];
  }
}

const clientUnder = ({ scope }: Rate, { client = NO_CLIENT }: BucketRef) =>
  scope === "per-client" ? client : NO_CLIENT;

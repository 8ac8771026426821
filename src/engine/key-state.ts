import { isSameRate, type Rate } from "../algorithms/rate.ts";
import { WeirError } from "../error.ts";
import { type Bucket, freshBucket, idleAtMs, isIdle, NO_CLIENT, refill } from "./bucket.ts";
import { Ids, type IdTable } from "./ids.ts";
import type { BucketRef } from "./protocol.ts";
import { changeRate } from "./rate-change.ts";

export interface StoredRate {
  rate: Rate;
  endsAtMs: number;
  /** The policy's own rate as it was last heard, which takes over at the end. */
  ownRate?: Rate;
}

/** What has happened since storage was last told. */
export interface Changes {
  /** The clients whose record must be written. Rates, blocks and ids count as `NO_CLIENT`'s. */
  clients: Set<string>;
  /** Plain grants, which write-ahead credit may cover, by their bucket's uid. */
  grants: Map<number, { bucket: Bucket; permits: number }>;
}

/** Everything that one key remembers, in memory. End times that never come are `Infinity`. */
export class KeyState {
  readonly rates = new Map<string, StoredRate>();
  /** When each block that an admin set ends, by policy or `ALL_POLICIES`. */
  readonly blocks = new Map<string, number>();
  readonly ids: Ids;
  readonly #newUid: () => number;
  /** The buckets are found by policy, and then by client. */
  readonly #buckets = new Map<string, Map<string, Bucket>>();
  #changes: Changes = { clients: new Set(), grants: new Map() };

  constructor(idTable: IdTable, random: () => number) {
    this.ids = new Ids(idTable);
    // A uid is drawn and not counted, since a key that has been idle remembers no count.
    this.#newUid = () => Math.floor(random() * Number.MAX_SAFE_INTEGER);
  }

  /** Names match in any letter case, and a key keeps the spelling that it met first. */
  spell(policy: string): string {
    if (this.#buckets.has(policy)) return policy;
    const known = [...this.#buckets.keys(), ...this.rates.keys(), ...this.blocks.keys()];
    return known.find((name) => name.toLowerCase() === policy.toLowerCase()) ?? policy;
  }

  rateInForce({ policy, rate }: BucketRef, nowMs: number): Rate | undefined {
    const stored = this.rates.get(policy);
    return stored && nowMs < stored.endsAtMs ? stored.rate : rate;
  }

  find(policy: string, client: string): Bucket | undefined {
    return this.#buckets.get(policy)?.get(client);
  }

  /** One policy's buckets, or all. */
  buckets(policy?: string): Bucket[] {
    const groups = policy === undefined ? [...this.#buckets.values()] : [this.#buckets.get(policy)];
    return groups.flatMap((group) => [...(group?.values() ?? [])]);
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
    const client = rate.scope === "per-client" ? (ref.client ?? NO_CLIENT) : NO_CLIENT;
    const known = this.find(ref.policy, client);
    if (!known) return freshBucket(ref.policy, client, this.#newUid(), rate, nowMs);
    return changeRate(refill(known, nowMs), rate, nowMs, this.#newUid);
  }

  /**
   * Makes the rate of a viewed bucket the one that refills it from now on, even if nothing is granted. `ownRate` is
   * the rate that came with the command, which a stored one may be overriding.
   */
  adoptRate(bucket: Bucket, ownRate?: Rate): void {
    const known = this.find(bucket.policy, bucket.client);
    if (known && !isSameRate(known.usage.rate, bucket.usage.rate)) this.put(bucket);
    const stored = this.rates.get(bucket.policy);
    if (!stored || !ownRate || (stored.ownRate && isSameRate(stored.ownRate, ownRate))) return;
    this.rates.set(bucket.policy, { ...stored, ownRate });
    this.markChanged();
  }

  /** Brings all of a policy's buckets under the rate in force at `atMs`, if there is one. */
  applyRate(ref: BucketRef, atMs: number): void {
    if (!this.rateInForce(ref, atMs)) return;
    for (const { client } of this.buckets(ref.policy)) this.adoptRate(this.view({ ...ref, client }, atMs));
  }

  /** Ends the stored rates whose time is up. Each ends as of its own time, so it refills nothing after that. */
  endRates(nowMs: number): void {
    for (const [policy, { endsAtMs, ownRate }] of this.rates) {
      if (nowMs < endsAtMs) continue;
      this.rates.delete(policy);
      this.markChanged();
      this.applyRate({ policy, rate: ownRate }, endsAtMs);
    }
  }

  /** Puts a bucket in memory only. */
  restore(bucket: Bucket): void {
    const group = this.#buckets.get(bucket.policy) ?? new Map<string, Bucket>();
    this.#buckets.set(bucket.policy, group.set(bucket.client, bucket));
  }

  put(bucket: Bucket): void {
    this.restore(bucket);
    this.markChanged(bucket.client);
  }

  /** Puts a bucket whose only change is that it granted `permits` with no wait. */
  putGranted(bucket: Bucket, permits: number): void {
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
    this.endRates(nowMs);
    this.forget(this.buckets().filter((bucket) => isIdle(bucket, nowMs)));
    for (const [policy, endsAtMs] of this.blocks) {
      if (endsAtMs > nowMs) continue;
      this.blocks.delete(policy);
      this.markChanged();
    }
  }

  /** Lists, for each thing that is remembered, when it can be forgotten. */
  endTimesMs(nowMs: number): number[] {
    return [
      ...this.buckets().map((bucket) => idleAtMs(refill(bucket, nowMs), nowMs)),
      ...[...this.rates.values()].map(({ endsAtMs }) => endsAtMs),
      ...this.blocks.values(),
      ...(this.ids.endsAtMs > nowMs ? [this.ids.endsAtMs] : []),
    ];
  }
}

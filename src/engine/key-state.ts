import { carriesOver, isSameRate, type Rate } from "../algorithms/rate.ts";
import { convert } from "../algorithms/usage.ts";
import { MAX_CLIENTS_PER_KEY, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { type Bucket, freshBucket, idleAtMs, NO_CLIENT, refill } from "./bucket.ts";
import { Ids, type IdTable } from "./ids.ts";
import type { BucketRef } from "./protocol.ts";

/** In place of a policy's name, which cannot contain it. */
export const ALL_POLICIES = "*";

export interface StoredRate {
  rate: Rate;
  endsAtMs: number;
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
  readonly #random: () => number;
  /** By policy, then by client. */
  readonly #buckets = new Map<string, Map<string, Bucket>>();
  #changes: Changes = { clients: new Set(), grants: new Map() };

  constructor(idTable: IdTable, random: () => number) {
    this.ids = new Ids(idTable);
    this.#random = random;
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

  blockedUntilMs({ policy, blockedUntilMs }: Bucket): number {
    return Math.max(blockedUntilMs, this.blocks.get(policy) ?? 0, this.blocks.get(ALL_POLICIES) ?? 0);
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

  /** The bucket as it stands now, under the rate in force. Changes nothing. */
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
    if (!known || !carriesOver(known.usage.rate, rate))
      return freshBucket(ref.policy, client, this.#newUid(), rate, nowMs);
    const bucket = refill(known, nowMs);
    return isSameRate(bucket.usage.rate, rate) ? bucket : { ...bucket, usage: convert(bucket.usage, rate) };
  }

  /** It is drawn and not counted, since a key that has been idle remembers no count. */
  #newUid(): number {
    return Math.floor(this.#random() * Number.MAX_SAFE_INTEGER);
  }

  /** Makes the rate of a viewed bucket the one that refills it from now on, even if nothing is granted. */
  adoptRate(bucket: Bucket): void {
    const { policy, client, usage } = bucket;
    const [sibling] = this.#buckets.get(policy)?.values() ?? [];
    if (sibling && !carriesOver(sibling.usage.rate, usage.rate)) this.forget(this.buckets(policy));
    const known = this.find(policy, client);
    if (known && !isSameRate(known.usage.rate, usage.rate)) this.put(bucket);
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

  /** Throws unless the key can remember these too. What has gone idle makes way. */
  requireRoom(wanted: { policy: string; client: string }[], nowMs: number): void {
    if (wanted.every(({ policy, client }) => this.find(policy, client))) return;
    if (!this.#boundPassedBy(wanted)) return;
    this.forgetIdle(nowMs);
    const cause = this.#boundPassedBy(wanted);
    if (cause) throw new WeirError(400, cause);
  }

  #boundPassedBy(wanted: { policy: string; client: string }[]): string | undefined {
    const buckets = [...this.buckets(), ...wanted];
    const policies = new Set([
      ...buckets.map(({ policy }) => policy),
      ...this.rates.keys(),
      ...this.blocks.keys(),
    ]);
    const clients = new Set(buckets.map(({ client }) => client));
    policies.delete(ALL_POLICIES);
    clients.delete(NO_CLIENT);
    if (policies.size > MAX_POLICIES_PER_KEY)
      return `policy: a key holds at most ${MAX_POLICIES_PER_KEY} policies`;
    if (clients.size > MAX_CLIENTS_PER_KEY)
      return `client: a key holds at most ${MAX_CLIENTS_PER_KEY} clients with usage`;
    return undefined;
  }

  /** Drops whatever can no longer affect a decision. */
  forgetIdle(nowMs: number): void {
    this.forget(this.buckets().filter((bucket) => idleAtMs(refill(bucket, nowMs), nowMs) <= nowMs));
    const count = this.rates.size + this.blocks.size;
    for (const [policy, { endsAtMs }] of this.rates) if (endsAtMs <= nowMs) this.rates.delete(policy);
    for (const [policy, endsAtMs] of this.blocks) if (endsAtMs <= nowMs) this.blocks.delete(policy);
    if (this.rates.size + this.blocks.size < count) this.markChanged();
  }

  /** For each thing remembered, when it can be forgotten. */
  endTimesMs(nowMs: number): number[] {
    return [
      ...this.buckets().map((bucket) => idleAtMs(refill(bucket, nowMs), nowMs)),
      ...[...this.rates.values()].map(({ endsAtMs }) => endsAtMs),
      ...this.blocks.values(),
      ...(this.ids.endsAtMs > nowMs ? [this.ids.endsAtMs] : []),
    ];
  }
}

import { inUse } from "../algorithms/availability.ts";
import { advance, timeOf } from "../algorithms/count.ts";
import { hasSlots, isSameRate, type Rate, rateForPlan } from "../algorithms/rate.ts";
import { WeirError } from "../error.ts";
import { type Bucket, clientUnder, freshBucket, NO_CLIENT, refill, spend } from "./bucket.ts";
import { followRate } from "./history.ts";
import type { Override } from "./overrides.ts";
import { type Named, noteNamed, planInForce, withAnchor } from "./plans.ts";
import type { BucketRef } from "./protocol.ts";
import { changeRate } from "./rate-change.ts";
import { memoryTables, type Tables } from "./tables.ts";
import { hasMetTopUps, permitsIn } from "./top-ups.ts";
import type { History } from "./windows.ts";

/** What has happened since storage was last told. */
export interface Changes {
  /** The clients whose record must be written. What is not in a bucket counts as `NO_CLIENT`'s. */
  clients: Set<string>;
  /** Plain grants, which write-ahead credit may cover, by their bucket's uid. */
  grants: Map<number, { bucket: Bucket; permits: number }>;
}

const NO_CHANGES: Changes = { clients: new Set(), grants: new Map() };

/** Everything that one key remembers, in memory: its buckets, and the overrides that they are under. */
export class KeyState {
  overrides: readonly Override[] = [];
  /** The plan and anchor that commands last named, by policy. The one that changed last comes last. */
  readonly named = new Map<string, Named>();
  /** The usage that is kept under `history`, by policy. */
  readonly histories = new Map<string, History>();
  /** What is known of the ids without touching their table. ids.ts keeps this. */
  ids = { issued: 0, endsAtMs: 0, policies: [] as string[] };
  /** The serials of the waiters that were lately told to go ahead. Forgetting one only makes a pause count it twice. */
  woken?: Set<number>;
  /** The key's storage is kept until then, for the sake of what `keepRow` has put there. */
  rowsEndAtMs = 0;
  /** The buckets that top-ups have paid for and that have changed. Until there is a first, none needs balancing. */
  toBalance?: Bucket[];
  readonly newUid: () => number;
  /** The buckets are found by policy, and then by client. */
  readonly #buckets = new Map<string, Map<string, Bucket>>();
  #changes: Changes = { clients: new Set(), grants: new Map() };
  #tables: Tables | undefined;

  constructor(random: () => number, tables?: Tables) {
    this.#tables = tables;
    // A uid is drawn and not counted, since a key that has been idle remembers no count.
    this.newUid = () => Math.floor(random() * Number.MAX_SAFE_INTEGER);
  }

  get tables(): Tables {
    this.#tables ??= memoryTables();
    return this.#tables;
  }

  /** The bucket as it stands now, under the rate in force. Viewing it changes nothing. */
  view(ref: BucketRef, nowMs: number): Bucket {
    const { policy } = ref;
    const rate = this.rateInForce(ref, nowMs);
    if (!rate) {
      const cause = `"${policy}" is not configured, and this key has no rate stored for it`;
      throw new WeirError(404, `policy: ${cause}`);
    }
    const client = clientUnder(rate, ref);
    const known = this.find(policy, client);
    let bucket = known ? refill(known, nowMs) : freshBucket(policy, client, this.newUid(), rate, nowMs);
    if (known && !isSameRate(known.count.rate, rate)) bucket = changeRate(bucket, rate, nowMs, this.newUid);
    let permits = 0;
    for (const { count, unmerged = Infinity } of this.#unmerged(bucket))
      permits += Math.min(unmerged, inUse(advance(count, nowMs)));
    return permits === 0 ? bucket : spend(bucket, permits);
  }

  rateInForce(ref: BucketRef, nowMs: number): Rate | undefined {
    const stored = this.override("rate", ref.policy);
    const rate = stored && nowMs < stored.endsAtMs ? stored.rate : this.ownRate(ref, nowMs);
    return rate?.algorithm === "fixed-window" ? withAnchor(this, ref, rate, nowMs) : rate;
  }

  /** The rate that applies while none is stored. */
  ownRate(ref: BucketRef, nowMs: number): Rate | undefined {
    return ref.plans ? rateForPlan(ref, planInForce(this, ref, nowMs)) : ref.rate;
  }

  /**
   * Makes the rate of a viewed bucket the one that refills it from now on, even if nothing is granted. `ref` has
   * the policy's own rate, which a stored one may be overriding.
   */
  adoptRate(bucket: Bucket, ref?: BucketRef): void {
    const known = this.find(bucket.policy, bucket.client);
    const merged = this.#unmerged(bucket);
    for (const one of merged) this.put({ ...one, unmerged: 0 });
    if (merged.length > 0 || (known && !isSameRate(known.count.rate, bucket.count.rate))) this.put(bucket);
    // That a check names no plan is stored only if the key has a named plan, which a later charge would go by.
    if (ref?.plan || ref?.anchor || (ref?.plan === "" && this.named.size > 0)) noteNamed(this, ref, bucket);
    if (ref && this.histories.size > 0) followRate(this, ref, bucket.client, timeOf(bucket.count));
    const stored = this.override("rate", bucket.policy);
    const ownRate = stored && ref && this.ownRate(ref, timeOf(bucket.count));
    if (ownRate && !(stored.ownRate && isSameRate(stored.ownRate, ownRate)))
      this.setOverride({ ...stored, ownRate });
  }

  /** The clients whose counts an overall one has yet to take over, after a change of scope. */
  #unmerged({ policy, count: { rate } }: Bucket): Bucket[] {
    const group = rate.scope === "overall" && !hasSlots(rate) ? this.#buckets.get(policy) : undefined;
    if (!group || (group.size === 1 && group.has(NO_CLIENT))) return [];
    return [...group.values()].filter(({ client, unmerged }) => client !== NO_CLIENT && unmerged !== 0);
  }

  /** Names match in any letter case, and a key keeps the spelling that it met first, or else one of `others`. */
  spell(policy: string, others: string[] = []): string {
    if (this.#buckets.has(policy)) return policy;
    const known = [...this.#buckets.keys(), ...this.overrides.map((one) => one.policy), ...this.named.keys()];
    const lowerCase = policy.toLowerCase();
    return (
      known
        .concat([...this.histories.keys()], this.ids.policies, others)
        .find((name) => name.toLowerCase() === lowerCase) ?? policy
    );
  }

  find(policy: string, client: string): Bucket | undefined {
    return this.#buckets.get(policy)?.get(client);
  }

  hasBuckets(policy: string): boolean {
    return this.#buckets.has(policy);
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

  /** Puts a bucket in memory only. */
  restore(bucket: Bucket): void {
    const { policy, client, topUps, former } = bucket;
    const group = this.#buckets.get(policy);
    if (group) group.set(client, bucket);
    else this.#buckets.set(policy, new Map().set(client, bucket));
    if (!(topUps && hasMetTopUps(bucket)) && !former.some(hasMetTopUps)) return;
    this.toBalance ??= [];
    this.toBalance.push(bucket);
  }

  put(bucket: Bucket): void {
    this.restore(bucket);
    this.markChanged(bucket.client);
  }

  /** Puts a bucket whose only change is that it granted `permits` with no wait. */
  putGranted(bucket: Bucket, permits: number): void {
    // The permits that a crash takes from a bucket would be made up from its top-ups, which do not come back.
    if (this.topUpsLeft(bucket.policy) > 0) this.markChanged(bucket.client);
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

  override<Kind extends Override["kind"]>(kind: Kind, policy: string): Override<Kind> | undefined {
    if (this.overrides.length === 0) return undefined;
    return this.overrides.find((one) => one.kind === kind && one.policy === policy) as Override<Kind>;
  }

  topUpsLeft(policy: string): number {
    const stored = this.override("topUps", policy);
    return stored ? permitsIn(stored.topUps) : 0;
  }

  /** A policy has at most one override of each kind. */
  setOverride(override: Override): void {
    const replaced = this.override(override.kind, override.policy);
    if (replaced) this.overrides = this.overrides.with(this.overrides.indexOf(replaced), override);
    else this.overrides = [...this.overrides, override];
    this.markChanged();
  }

  /** Ends one policy's override of a kind, or every policy's. */
  dropOverride(kind: Override["kind"], policy?: string): void {
    const kept = this.overrides.filter((one) => one.kind !== kind || one.policy !== (policy ?? one.policy));
    if (kept.length < this.overrides.length) this.markChanged();
    this.overrides = kept;
  }

  keepRow(name: string, value: object, untilMs: number): void {
    this.tables.rows.put(name, value);
    this.endRowsAt(Math.max(untilMs, this.rowsEndAtMs));
  }

  endRowsAt(atMs: number): void {
    if (atMs !== this.rowsEndAtMs) this.markChanged();
    this.rowsEndAtMs = atMs;
  }

  markChanged(client = NO_CLIENT): void {
    this.#changes.clients.add(client);
  }

  takeChanges(): Changes {
    const changes = this.#changes;
    if (changes.clients.size + changes.grants.size === 0) return NO_CHANGES;
    this.#changes = { clients: new Set(), grants: new Map() };
    return changes;
  }
}

import { algorithmOf } from "../../algorithms/algorithms.ts";
import type { Rate } from "../../algorithms/rate.ts";
import { rateForPlan } from "../../algorithms/rate.ts";
import type { BucketDecision, BucketRef, Check, Command, Inspection, Reply } from "../../engine/protocol.ts";
import { hasSameRates } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import type { Host } from "../host.ts";
import { Lease } from "./lease.ts";

const MAX_KEYS = 10_000;
const MAX_BUCKETS_PER_KEY = 10_000;
const MAX_BUCKETS = 20_000;

/** What an object last said of one bucket. An isolate goes on from this if the object fails. */
export interface Heard {
  bucket: BucketRef;
  /** The rate in force, if it is due to something that is stored with the key. */
  rate?: Rate;
  /** This includes what is set aside. */
  used: number;
  /** This is 0 under a block or a pause, and otherwise includes the top-ups. */
  remaining: number;
  topUps: number;
  stop?: { op: "block" | "pause"; endsAtMs: number };
  atMs: number;
  refusedAtMs?: number;
  serial: number;
}

/** One answer's part of that. What it leaves out stays as it was. A block or a pause hides what remains. */
type HeardFields = Partial<Pick<Heard, "rate" | "used" | "remaining" | "stop" | "refusedAtMs">>;

interface KnownKey {
  buckets: BoundedMap<string, { heard?: Heard; lease?: Lease }>;
  /** An admin has changed the key through this isolate. */
  isChanged: boolean;
}

/** What an isolate has heard, holds and owes of each bucket. A lease that is dropped to make room still sends its updates. */
export class Memory {
  /** Counts what has been heard. A call notes it on leaving, to tell later which answers came while it was away. */
  serial = 0;
  readonly #keys = new Map<string, KnownKey>();
  readonly #host: Host;
  #bucketCount = 0;
  /** A flood of new keys goes on from here, as a new iterator would first step over every key that was dropped before. */
  #oldestFirst: Iterator<[string, KnownKey]> | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  /** The lease of a check's bucket, which begins if there is none. */
  leaseOf(check: Check): Lease {
    const last = this.findLease(check.key, check);
    if (last && hasSamePolicy(last.check, check)) return last;
    const lease = new Lease(check, Math.floor(this.#host.random() * Number.MAX_SAFE_INTEGER));
    this.#keepBucket(check.key, nameOf(check)).lease = lease;
    // Stating a policy in another way must not buy another overdraft.
    if (last || this.#keys.get(check.key)?.isChanged) lease.outdate();
    return lease;
  }

  findLease(key: string, bucket: BucketRef): Lease | undefined {
    return this.#keys.get(key)?.buckets.get(nameOf(bucket))?.lease;
  }

  untoldLeasesOf(key: string): Lease[] {
    const buckets = [...(this.#keys.get(key)?.buckets.values() ?? [])];
    return buckets.flatMap(({ lease }) => (lease?.untold ? [lease] : []));
  }

  /** A client's own bucket, if the scope gave it one, or else the one that all clients share. */
  heardOf(key: string, bucket: BucketRef): Heard | undefined {
    const buckets = this.#keys.get(key)?.buckets;
    return buckets?.get(nameOf(bucket))?.heard ?? buckets?.get(nameOf({ policy: bucket.policy }))?.heard;
  }

  /** A change binds at once in the isolate that made it, so the key's next check asks the object. */
  outdate(key: string): void {
    const known = this.#keepKey(key);
    known.isChanged = true;
    for (const { lease } of known.buckets.values()) lease?.outdate();
  }

  hear(key: string, command: Command, reply: Reply, askedAtSerial: number): void {
    const nowMs = this.#host.now();
    const note = (bucket: BucketRef, fields: HeardFields) =>
      this.#note(key, bucket, fields, askedAtSerial, nowMs);
    if (command.op === "check") {
      for (const [at, decision] of (reply as Reply<"check">).decisions.entries())
        note(command.checks[at] as BucketRef, fieldsIn(decision, nowMs));
    } else if (command.op === "charge" || command.op === "settle") {
      const { used, remaining } = reply as HeardFields;
      note(command, { used, remaining });
    } else if (command.op === "handIn") {
      for (const [at, figures] of (reply as Reply<"handIn">).figures.entries()) {
        const heard = this.heardOf(key, command.refund[at] as BucketRef);
        if (heard && figures) note(heard.bucket, { used: figures.used, remaining: figures.remaining });
      }
    } else if ("buckets" in reply) {
      // An admin's change answers with all of the key's state, and outdates any refusal before it.
      if (command.op !== "inspect")
        for (const known of this.#keys.get(key)?.buckets.values() ?? []) known.heard = undefined;
      for (const { policy, client, rate, used, remaining } of reply.buckets)
        note({ policy, client, rate }, { rate, used, remaining, stop: blockOn(policy, reply) });
    }
    // A lease's state has the later figures, as it is made after the checks and after anything is lent.
    if ("leaseStates" in reply && "leaseUpdates" in command) {
      for (const [at, { isClosed, remaining }] of reply.leaseStates?.entries() ?? [])
        if (!isClosed) note(command.leaseUpdates?.[at] as BucketRef, { remaining });
    }
  }

  #note(key: string, bucket: BucketRef, fields: HeardFields, askedAtSerial: number, atMs: number): void {
    const last = this.heardOf(key, bucket);
    const { used = 0, remaining } = fields;
    // Of two calls that were away together, either may have been decided last. The lower figure is the safe one.
    if (last && last.serial > askedAtSerial && last.remaining < (remaining ?? 0)) return;
    const heard = { ...last, ...fields, bucket, atMs, serial: ++this.serial } as Heard;
    const rate = heard.rate ?? rateForPlan(bucket);
    const capacity = rate ? algorithmOf(rate).capacity(rate) : 0;
    const own = Math.min(remaining ?? Infinity, Math.max(0, capacity - used));
    // Hidden top-ups are as they were, but for what has since been used beyond the capacity.
    const drawn = Math.max(0, used - Math.max(capacity, last?.used ?? 0));
    heard.topUps = remaining === undefined ? Math.max(0, (last?.topUps ?? 0) - drawn) : remaining - own;
    heard.used = Math.max(used, capacity - own);
    heard.remaining = remaining ?? 0;
    this.#keepBucket(key, nameOf(rate?.scope === "per-client" ? bucket : { policy: bucket.policy })).heard =
      heard;
  }

  #keepBucket(key: string, name: string) {
    const { buckets } = this.#keepKey(key);
    this.#bucketCount -= buckets.size;
    const known = buckets.keep(name, () => ({}));
    this.#bucketCount += buckets.size;
    return known;
  }

  /** Makes a key the last to be dropped, and drops those that were heard of longest ago if there is no room. */
  #keepKey(key: string): KnownKey {
    const known = this.#keys.get(key) ?? { buckets: new BoundedMap(MAX_BUCKETS_PER_KEY), isChanged: false };
    // An iterator that stands still would keep every outgrown table of the map in memory.
    if (this.#keys.delete(key)) this.#oldestFirst = undefined;
    while (this.#keys.size >= MAX_KEYS || this.#bucketCount >= MAX_BUCKETS) {
      this.#oldestFirst ??= this.#keys.entries();
      const [oldest, { buckets }] = this.#oldestFirst.next().value as [string, KnownKey];
      this.#keys.delete(oldest);
      this.#bucketCount -= buckets.size;
    }
    this.#keys.set(key, known);
    return known;
  }
}

/** A policy's name has no space, so no two buckets of a key have the same name here. */
export function nameOf({ policy, client }: BucketRef): string {
  return client === undefined ? policy.toLowerCase() : `${policy.toLowerCase()} ${client}`;
}

const hasSamePolicy = (a: Check, b: Check) =>
  hasSameRates(a, b) && a.leaseMs === b.leaseMs && a.overdraft === b.overdraft;

function fieldsIn(decision: BucketDecision, nowMs: number): HeardFields {
  const { rate, used, remaining, reason, paused, retryAfterMs, waitMs } = decision;
  const fields: HeardFields = { rate, used, remaining, stop: undefined };
  if (reason === "limited" || reason === "blocked") fields.refusedAtMs = nowMs;
  if (reason !== "blocked" && !paused) return fields;
  const endsAtMs = nowMs + waitMs + (retryAfterMs ?? Infinity);
  return {
    ...fields,
    remaining: undefined,
    stop: { op: reason === "blocked" ? "block" : "pause", endsAtMs },
  };
}

function blockOn(policy: string, { blocks }: Inspection): Heard["stop"] {
  const binding = blocks.filter((block) => (block.policy ?? policy) === policy && block.client === undefined);
  return { op: "block", endsAtMs: Math.max(0, ...binding.map((block) => block.endsAtMs ?? Infinity)) };
}

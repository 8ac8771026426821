import { hasSlots } from "../../algorithms/rate.ts";
import { execute } from "../../engine/execute.ts";
import { forgetIdle } from "../../engine/forget.ts";
import { KeyState } from "../../engine/key-state.ts";
import type { BucketRef, Command, Op, Reply } from "../../engine/protocol.ts";
import type { Failure } from "../../error.ts";
import { bucketOf } from "../../rules/policy.ts";
import type { Host } from "../host.ts";
import { type Heard, type Memory, nameOf } from "../leases/memory.ts";

/** The engine in an isolate's own memory, for a key whose object has failed. It goes on from what was last heard. */
export class LocalCount {
  readonly #key: string;
  readonly #host: Host;
  readonly #memory: Memory;
  /** The buckets that have taken over what was heard of them. */
  readonly #begun = new Set<string>();
  #state: KeyState;

  constructor(key: string, host: Host, memory: Memory) {
    this.#key = key;
    this.#host = host;
    this.#memory = memory;
    this.#state = new KeyState(host.random);
  }

  run<O extends Op>(command: Command<O>, atMs = this.#host.now()): Reply<O> | Failure {
    const reply = execute(this.#state, command, atMs);
    // Nothing is stored, so the list of changes would only grow.
    this.#state.takeChanges();
    return reply;
  }

  /** Call this before a bucket is used. An overdraft that the object has not counted is missing from its figures. */
  begin(bucket: BucketRef): void {
    const heard = this.#memory.heardOf(this.#key, bucket);
    const name = nameOf({ policy: bucket.policy, client: heard?.bucket.client ?? bucket.client });
    if (this.#begun.has(name)) return;
    this.#begun.add(name);
    if (heard) this.#replay(heard);
    const owed = this.#memory.findLease(this.#key, bucket)?.owed;
    if (owed) this.run({ op: "charge", ...bucketOf(bucket), cost: owed });
  }

  usedOf(bucket: BucketRef): number {
    const figures = this.run({ op: "charge", ...bucketOf(bucket), cost: 0 });
    return "error" in figures ? 0 : figures.used;
  }

  /** The object's figures stand again. Only slots stay, for their holders to renew and release. Says if there are any. */
  keepOnlySlots(): boolean {
    const last = this.#state;
    forgetIdle(last, this.#host.now());
    const slots = last.buckets().filter(({ count }) => hasSlots(count.rate));
    this.#begun.clear();
    this.#state = new KeyState(this.#host.random, last.tables);
    this.#state.ids = last.ids;
    for (const bucket of slots) this.#state.restore(bucket);
    return slots.length > 0;
  }

  /** Brings a bucket to where the object said that it was, as of that time, so that it has refilled since. */
  #replay(heard: Heard): void {
    const { used, topUps, stop, atMs } = heard;
    const [state, bucket] = [this.#state, bucketOf(heard.bucket)];
    if (heard.rate)
      state.setOverride({
        kind: "rate",
        policy: state.spell(bucket.policy),
        rate: heard.rate,
        endsAtMs: Infinity,
      });
    const rate = state.rateInForce(bucket, atMs);
    // The object's slots are left out, since nobody would tell this isolate when they are released.
    if (rate && !hasSlots(rate)) {
      const permits = topUps - state.topUpsLeft(bucket.policy);
      this.run({ op: "charge", ...bucket, cost: used }, atMs);
      if (permits > 0) this.run({ op: "topUp", ...bucket, permits, durationMs: null }, atMs);
    }
    if (!stop || stop.endsAtMs <= atMs) return;
    // The time to retry includes this client's own wait, so it must bind no other client.
    if (rate?.scope === "per-client")
      state.put({ ...state.view(bucket, atMs), blockedUntilMs: stop.endsAtMs });
    else this.run({ op: stop.op, ...bucket, durationMs: stop.endsAtMs - atMs }, atMs);
  }
}

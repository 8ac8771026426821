import { algorithmOf } from "../../algorithms/algorithms.ts";
import { hasSlots } from "../../algorithms/rate.ts";
import { execute } from "../../engine/execute.ts";
import { KeyState } from "../../engine/key-state.ts";
import { MemoryIdTable } from "../../engine/memory-id-table.ts";
import type { BucketRef, Command, Op, Reply } from "../../engine/protocol.ts";
import type { Failure } from "../../error.ts";
import { bucketOf } from "../../rules/policy.ts";
import { BoundedMap } from "../bounded-map.ts";
import type { Host } from "../host.ts";
import type { Heard, News } from "./heard.ts";

/** A whole engine for each key takes several kilobytes. One that is dropped starts again from what was heard. */
const MAX_KEYS = 2048;

interface Count {
  state: KeyState;
  ids: MemoryIdTable;
  /** The buckets that have taken over what was heard of them. */
  begun: Set<string>;
}

/** The engine in an isolate's own memory, for keys whose objects have failed. It goes on from what was last heard. */
export class LocalCounts {
  readonly #counts = new BoundedMap<string, Count>(MAX_KEYS);
  readonly #host: Host;
  readonly #heard: Heard;

  constructor(host: Host, heard: Heard) {
    this.#host = host;
    this.#heard = heard;
  }

  has(key: string): boolean {
    return this.#counts.has(key);
  }

  run<O extends Op>(key: string, command: Command<O>): Reply<O> | Failure {
    return executeIn(this.#countOf(key).state, command, this.#host.now());
  }

  /** Call this before a bucket is used. `unheard` permits were granted here, and are missing from the object's figures. */
  begin(key: string, bucket: BucketRef, unheard = 0): void {
    const { state, begun } = this.#countOf(key);
    const news = this.#heard.of(key, bucket);
    const name = JSON.stringify([bucket.policy.toLowerCase(), news?.bucket.client ?? bucket.client]);
    if (begun.has(name)) return;
    begun.add(name);
    if (news) replay(state, news);
    if (unheard > 0) this.run(key, { op: "charge", ...bucketOf(bucket), cost: unheard });
  }

  /** The object's figures stand again. Only slots stay, as their holders will come back to renew and release them. */
  end(key: string): void {
    const count = this.#counts.get(key);
    if (!count) return;
    count.state.forgetIdle(this.#host.now());
    const slots = count.state.buckets().filter(({ usage }) => hasSlots(usage.rate));
    this.#counts.delete(key);
    if (slots.length === 0) return;
    const { state } = this.#countOf(key, count.ids);
    Object.assign(state.ids, count.state.ids);
    for (const bucket of slots) state.restore(bucket);
  }

  #countOf(key: string, ids?: MemoryIdTable): Count {
    let count = this.#counts.get(key);
    if (!count) {
      const table = ids ?? new MemoryIdTable();
      count = { state: new KeyState(table, this.#host.random), ids: table, begun: new Set() };
    }
    this.#counts.set(key, count);
    return count;
  }
}

function executeIn<O extends Op>(state: KeyState, command: Command<O>, atMs: number): Reply<O> | Failure {
  const reply = execute(state, command, atMs);
  // Nothing is stored, so the list of changes would only grow.
  state.takeChanges();
  return reply;
}

/** Brings a bucket to where the object said that it was, as of that time, so that it has refilled since. */
function replay(state: KeyState, news: News): void {
  const { used, remaining, stop, atMs } = news;
  const bucket = bucketOf(news.bucket);
  const run = (command: Command) => executeIn(state, command, atMs);
  if (news.rate) state.rates.set(state.spell(bucket.policy), { rate: news.rate, endsAtMs: Infinity });
  const rate = state.rateInForce(bucket, atMs);
  // The object's slots are left out, since nobody would tell this isolate when they are released.
  if (rate && !hasSlots(rate)) {
    const capacity = algorithmOf(rate).capacity(rate);
    const own = Math.min(remaining ?? Infinity, Math.max(0, capacity - used));
    const toppedUp = (remaining ?? own) - own - state.topUps.balanceOf(bucket.policy);
    run({ op: "charge", ...bucket, cost: Math.max(used, capacity - own) });
    if (toppedUp > 0) run({ op: "topUp", ...bucket, permits: toppedUp, durationMs: null });
  }
  if (!stop || stop.endsAtMs <= atMs) return;
  // The time that was advised includes this client's own wait, so it must bind no other client.
  if (rate?.scope === "per-client") state.put({ ...state.view(bucket, atMs), blockedUntilMs: stop.endsAtMs });
  else run({ op: stop.op, ...bucket, durationMs: stop.endsAtMs - atMs });
}

import { KEPT_MS } from "../bounds.ts";
import type { Minutes } from "./minutes.ts";
import type { Traffic } from "./protocol.ts";
import { MAX_POLICIES, OTHER_POLICIES, sumOf } from "./tally.ts";

const FORMAT_VERSION = 1;
const RECORD = "counters";
/** A minute that began this long ago gets no more counts, even if the clock steps back a little. */
const CLOSED_AFTER_MS = 2 * 60_000;

interface CountersRecord {
  version: number;
  /** `traffic` is the sum of the minutes that began before this time. */
  untilMs: number;
  traffic: Traffic;
  /** The last minute in which each policy decided anything. */
  seenAtMs: Map<string, number>;
}

/**
 * All the traffic that the monitor has ever heard of. It is one stored sum plus the minutes that came after it, so a
 * report costs no write beyond that of its minute.
 */
export class Counters {
  readonly #kv: SyncKvStorage;
  readonly #minutes: Minutes;

  constructor(kv: SyncKvStorage, minutes: Minutes) {
    this.#kv = kv;
    this.#minutes = minutes;
  }

  read(nowMs: number): Traffic {
    // What is read must be on disk. A counter that a crash set back would look like one that began again from zero.
    this.#minutes.save();
    const { traffic, untilMs } = this.catchUp(nowMs);
    return sumOf([traffic, ...this.#minutes.trafficSince(untilMs)]);
  }

  /** Adds the minutes that have closed to the stored sum. This must happen before they are forgotten. */
  catchUp(nowMs: number): CountersRecord {
    const stored = this.#load();
    const closed = this.#minutes
      .trafficSince(stored.untilMs)
      .filter(({ atMs }) => atMs <= nowMs - CLOSED_AFTER_MS);
    const last = closed.at(-1);
    if (!last) return stored;

    const traffic = sumOf([stored.traffic, ...closed]);
    for (const { atMs, policies } of closed)
      for (const [policy] of policies) stored.seenAtMs.set(policy, atMs);
    const seenAtMsOf = (policy: string) => stored.seenAtMs.get(policy) ?? 0;
    const inUse = traffic.policies.filter(
      ([policy]) => policy !== OTHER_POLICIES && seenAtMsOf(policy) > nowMs - KEPT_MS,
    );
    // Once the list is full, the policies that have gone out of use make room, and the sum of the others begins again.
    if (traffic.policies.length >= MAX_POLICIES && inUse.length < MAX_POLICIES) traffic.policies = inUse;
    const seenAtMs = new Map(traffic.policies.map(([policy]) => [policy, seenAtMsOf(policy)]));
    const record = { version: FORMAT_VERSION, untilMs: last.atMs + 1, traffic, seenAtMs };
    this.#kv.put(RECORD, record);
    return record;
  }

  /** Counters in a later release's format begin again, which Prometheus takes in its stride. */
  #load(): CountersRecord {
    const stored = this.#kv.get<CountersRecord>(RECORD);
    if (stored?.version === FORMAT_VERSION) return stored;
    return { version: FORMAT_VERSION, untilMs: 0, traffic: sumOf([]), seenAtMs: new Map() };
  }
}

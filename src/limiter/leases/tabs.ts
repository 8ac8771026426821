import { isSamePlans, isSameRate, type Rate } from "../../algorithms/rate.ts";
import type { Check } from "../../engine/protocol.ts";
import { BoundedMap } from "../bounded-map.ts";
import { Tab } from "./tab.ts";

const MAX_TABS = 10_000;
const MAX_CHANGED_KEYS = 4096;

type BucketName = Pick<Check, "key" | "policy" | "client">;

interface Entry {
  tab: Tab;
  /** The mark of the last change that the tab has taken into account. */
  change: object | undefined;
}

/** An isolate's tabs. One that is dropped to make room still hands in its lease and tells what it owes. */
export class Tabs {
  readonly #entries = new BoundedMap<string, Entry>(MAX_TABS);
  /** For each key, a mark that stands for the last change that an admin made to it through this isolate. */
  readonly #changes = new BoundedMap<string, object>(MAX_CHANGED_KEYS);
  readonly #random: () => number;
  /** A page's parts come one after another, as do the requests of a busy key, so this saves most look-ups. */
  #last: Entry | undefined;

  constructor(random: () => number) {
    this.#random = random;
  }

  find(bucket: BucketName): Tab | undefined {
    return this.#entries.get(nameOf(bucket))?.tab;
  }

  /** The tab of a check's bucket, which is opened if there is none. */
  of(check: Check): Tab {
    let entry =
      this.#last && isSameBucket(this.#last.tab.check, check) ? this.#last : this.#entries.get(nameOf(check));
    if (!entry || !hasSamePolicy(entry.tab.check, check)) {
      const tab = new Tab(check, Math.floor(this.#random() * Number.MAX_SAFE_INTEGER));
      // Stating a policy in another way must not buy another overdraft.
      if (entry) tab.outdate();
      entry = { tab, change: undefined };
      this.#entries.set(nameOf(check), entry);
    }
    this.#last = entry;
    const change = this.#changes.size > 0 ? this.#changes.get(check.key) : undefined;
    if (change !== entry.change) entry.tab.outdate();
    entry.change = change;
    return entry.tab;
  }

  /** Makes a tab the last to be dropped. */
  keep(tab: Tab): void {
    const name = nameOf(tab.check);
    const entry = this.#entries.get(name);
    if (entry) this.#entries.set(name, entry);
  }

  /** A change binds at once in the isolate that made it, so the key's next check asks the object. */
  outdate(key: string): void {
    this.#changes.set(key, {});
  }
}

/** A policy's name has no space and no bracket, so no two buckets have the same name here. */
function nameOf({ key, policy, client }: BucketName): string {
  const name = `${policy.toLowerCase()} ${key}`;
  return client === undefined ? name : JSON.stringify([name, client]);
}

const isSameBucket = (a: Check, b: Check) =>
  a.key === b.key && a.policy === b.policy && a.client === b.client;

function hasSamePolicy(a: Check, b: Check): boolean {
  const isRateSame = a.rate === b.rate || isSameRate(a.rate as Rate, b.rate as Rate);
  const areTermsSame = a.plan === b.plan && a.anchor === b.anchor && isSamePlans(a.plans, b.plans);
  return isRateSame && areTermsSame && a.leaseMs === b.leaseMs && a.overdraft === b.overdraft;
}

import type { Decision } from "../operations/answers.ts";
import { BRAKE_POLICY } from "./brake.ts";
import type { Counts, Summary } from "./protocol.ts";
import { TopList } from "./top-list.ts";

/** The number of policies needs a bound, because callers can invent inline ones without end. */
const MAX_POLICIES = 100;
const OTHER_POLICIES = "weir:other";

export interface Source {
  /** The client's address, which only proxied requests have. */
  address?: string;
  /** The rules that applied, each by its name or else its number. */
  rules?: (string | number)[];
  /**
   * Whether the request was turned away before any bucket was asked, as for a denied or banned address or a missing
   * key.
   */
  isRejected?: boolean;
}

export const noCounts = (): Counts => ({ allowed: 0, refused: 0, wouldRefuse: 0, degraded: 0 });

/** Sums up traffic, in fixed memory. */
export class Tally {
  readonly #totals = noCounts();
  readonly #policies = new Map<string, Counts>();
  /** Only a deploy can add a rule, so these need no bound. */
  readonly #rules = new Map<string | number, number>();
  readonly #refusedKeys: TopList;
  readonly #wouldRefuseKeys: TopList;
  readonly #addresses: TopList;

  /** Each top list follows up to `trackedNames` names. */
  constructor(trackedNames: number) {
    this.#refusedKeys = new TopList(trackedNames);
    this.#wouldRefuseKeys = new TopList(trackedNames);
    this.#addresses = new TopList(trackedNames);
  }

  /** Counts one request. */
  count(decisions: Decision[], { address, rules = [], isRejected }: Source): void {
    const refusal = decisions.find(({ allowed }) => !allowed);
    const shadowRefusal = refusal ? undefined : decisions.find(({ wouldRefuse }) => wouldRefuse);
    this.#totals[refusal || isRejected ? "refused" : "allowed"]++;
    if (shadowRefusal) this.#totals.wouldRefuse++;
    if (decisions.some(({ degraded }) => degraded)) this.#totals.degraded++;
    // The brake's key is everybody's, so it says nothing about who is refused.
    if (refusal && refusal.policy !== BRAKE_POLICY) this.#refusedKeys.add(refusal.key);
    if (shadowRefusal) this.#wouldRefuseKeys.add(shadowRefusal.key);
    if (address) this.#addresses.add(address);
    for (const rule of rules) this.#addToRule(rule, 1);

    // If one policy refused the request, those that had room neither let it through nor stopped it, so they count
    // nothing.
    for (const decision of refusal ? decisions.filter(({ allowed }) => !allowed) : decisions) {
      const counts = this.#countsOf(decision.policy);
      counts[decision.allowed ? "allowed" : "refused"]++;
      if (decision.wouldRefuse) counts.wouldRefuse++;
      if (decision.degraded) counts.degraded++;
    }
  }

  merge(summary: Pick<Summary, "totals" | "policies"> & Partial<Summary>): this {
    addCounts(this.#totals, summary.totals);
    for (const [policy, counts] of summary.policies) addCounts(this.#countsOf(policy), counts);
    for (const [key, count] of summary.refusedKeys ?? []) this.#refusedKeys.add(key, count);
    for (const [key, count] of summary.wouldRefuseKeys ?? []) this.#wouldRefuseKeys.add(key, count);
    for (const [address, count] of summary.addresses ?? []) this.#addresses.add(address, count);
    for (const [rule, count] of summary.rules ?? []) this.#addToRule(rule, count);
    return this;
  }

  summary(listedNames = Infinity): Summary {
    return {
      totals: this.#totals,
      policies: [...this.#policies],
      refusedKeys: this.#refusedKeys.top(listedNames),
      wouldRefuseKeys: this.#wouldRefuseKeys.top(listedNames),
      addresses: this.#addresses.top(listedNames),
      ...(this.#rules.size > 0 && { rules: [...this.#rules] }),
    };
  }

  #addToRule(rule: string | number, count: number): void {
    this.#rules.set(rule, (this.#rules.get(rule) ?? 0) + count);
  }

  #countsOf(policy: string): Counts {
    const known = this.#policies.get(policy);
    if (known) return known;
    if (this.#policies.size >= MAX_POLICIES && policy !== OTHER_POLICIES)
      return this.#countsOf(OTHER_POLICIES);
    const counts = noCounts();
    this.#policies.set(policy, counts);
    return counts;
  }
}

function addCounts(sum: Counts, counts: Counts): void {
  for (const field of Object.keys(sum) as (keyof Counts)[]) sum[field] += counts[field];
}

import { BRAKE_POLICY } from "../controls/brake.ts";
import type { Decision } from "../operations/answers.ts";
import { addOriginCounts, countResponse, noOriginCounts } from "./origin-counts.ts";
import type { Counts, OriginCounts, PolicyCounts, ResponseClass, Summary, Traffic } from "./protocol.ts";
import { TopList } from "./top-list.ts";

/** The number of policies needs a bound, because callers can invent inline ones without end. */
export const MAX_POLICIES = 100;
export const OTHER_POLICIES = "weir:other";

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

/** An answer from the origin may come in a later report than its request, and be all that this report has. */
export const hasTraffic = ({ totals, origin }: Traffic) =>
  totals.allowed + totals.refused > 0 || Boolean(origin);

/** Sums up traffic, in fixed memory. */
export class Tally {
  readonly #totals = noCounts();
  readonly #policies = new Map<string, Required<PolicyCounts>>();
  #origin: OriginCounts | undefined;
  /** Only a deploy can add a rule, so these need no bound. */
  readonly #rules = new Map<string | number, number>();
  readonly #refusedKeys: TopList;
  /** Its names are a policy and a key, with a space between them. No policy has one in its name. */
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
    this.#totals[refusal || isRejected ? "refused" : "allowed"]++;
    if (!refusal && decisions.some(({ wouldRefuse }) => wouldRefuse)) this.#totals.wouldRefuse++;
    if (decisions.some(({ degraded }) => degraded)) this.#totals.degraded++;
    // The brake's key is everybody's, so it says nothing about who is refused.
    if (refusal && refusal.policy !== BRAKE_POLICY) this.#refusedKeys.add(refusal.key);
    if (address) this.#addresses.add(address);
    for (const rule of rules) this.#addToRule(rule, 1);

    for (const { policy, key, allowed, wouldRefuse, degraded } of decisions) {
      // If one policy refused the request, those that had room neither let it through nor stopped it, so they count
      // nothing.
      if (refusal && allowed) continue;
      const counts = this.#countsOf(policy);
      counts[allowed ? "allowed" : "refused"]++;
      if (degraded) counts.degraded++;
      if (wouldRefuse) {
        counts.wouldRefuse++;
        this.#wouldRefuseKeys.add(`${policy} ${key}`);
      }
    }
  }

  countResponse(kind: ResponseClass, latencyMs?: number): void {
    this.#origin ??= noOriginCounts();
    countResponse(this.#origin, kind, latencyMs);
  }

  countGivenBack(policy: string): void {
    this.#countsOf(policy).givenBack++;
  }

  merge(summary: Traffic & Partial<Summary>): this {
    addCounts(this.#totals, summary.totals);
    for (const [policy, counts] of summary.policies) addCounts(this.#countsOf(policy), counts);
    if (summary.origin) {
      this.#origin ??= noOriginCounts();
      addOriginCounts(this.#origin, summary.origin);
    }
    for (const [key, count] of summary.refusedKeys ?? []) this.#refusedKeys.add(key, count);
    for (const [key, count, policy = ""] of summary.wouldRefuseKeys ?? [])
      this.#wouldRefuseKeys.add(`${policy} ${key}`, count);
    for (const [address, count] of summary.addresses ?? []) this.#addresses.add(address, count);
    for (const [rule, count] of summary.rules ?? []) this.#addToRule(rule, count);
    return this;
  }

  traffic(): Traffic {
    return {
      totals: this.#totals,
      policies: [...this.#policies],
      ...(this.#origin && { origin: this.#origin }),
    };
  }

  summary(listedNames = Infinity): Summary {
    return {
      ...this.traffic(),
      refusedKeys: this.#refusedKeys.top(listedNames),
      wouldRefuseKeys: this.#wouldRefuseKeys.top(listedNames).map(([name, count]) => {
        const spaceAt = name.indexOf(" ");
        return [name.slice(spaceAt + 1), count, name.slice(0, spaceAt)];
      }),
      addresses: this.#addresses.top(listedNames),
      ...(this.#rules.size > 0 && { rules: [...this.#rules] }),
    };
  }

  #addToRule(rule: string | number, count: number): void {
    this.#rules.set(rule, (this.#rules.get(rule) ?? 0) + count);
  }

  #countsOf(policy: string): Required<PolicyCounts> {
    const known = this.#policies.get(policy);
    if (known) return known;
    if (this.#policies.size >= MAX_POLICIES && policy !== OTHER_POLICIES)
      return this.#countsOf(OTHER_POLICIES);
    const counts = { ...noCounts(), givenBack: 0 };
    this.#policies.set(policy, counts);
    return counts;
  }
}

function addCounts(sum: PolicyCounts, counts: PolicyCounts): void {
  for (const field of Object.keys(sum) as (keyof PolicyCounts)[])
    sum[field] = (sum[field] ?? 0) + (counts[field] ?? 0);
}

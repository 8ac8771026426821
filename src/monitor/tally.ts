import { BRAKE_POLICY } from "../controls/brake.ts";
import type { Decision } from "../operations/answers.ts";
import type { Cause } from "../operations/monitor.ts";
import { addressKey } from "../rules/visitor.ts";
import { addOriginCounts, noOriginCounts } from "./origin-counts.ts";
import type { Counts, OriginCounts, PolicyCounts, Summary, Traffic } from "./protocol.ts";
import { TopList } from "./top-list.ts";

/** The number of policies needs a bound, because callers can invent inline ones without end. */
export const MAX_POLICIES = 100;
export const OTHER_POLICIES = "weir:other";

export interface Source {
  /** The client's address, which only proxied requests have. */
  address?: string;
  /** The rules that applied, each by its name or else its number. */
  rules?: (string | number)[];
  /** Why the request was turned away, if no policy did that: it was banned, denied or rejected. */
  turnedAway?: Cause;
}

export const noCounts = (): Counts => ({ allowed: 0, refused: 0, wouldRefuse: 0, degraded: 0 });

/** An answer from the origin may come in a later report than its request, and be all that this report has. */
export const hasTraffic = ({ totals, origin, wrongTokens }: Traffic) =>
  totals.allowed + totals.refused > 0 || Boolean(origin || wrongTokens);

/** Sums up traffic, in fixed memory. */
export class Tally {
  readonly #totals = noCounts();
  readonly #policies = new Map<string, Required<PolicyCounts>>();
  #origin: Required<OriginCounts> | undefined;
  #wrongTokens = 0;
  /** Only a deploy can add a rule, so these need no bound. */
  readonly #rules = new Map<string | number, number>();
  readonly #causes: TopList<Cause>;
  readonly #refusedKeys: TopList<[key: string, cause?: Cause]>;
  readonly #wouldRefuseKeys: TopList<[key: string, policy?: string]>;
  readonly #addresses: TopList;

  /** Each top list follows up to `trackedNames` names. */
  constructor(trackedNames: number) {
    this.#causes = new TopList(trackedNames);
    this.#refusedKeys = new TopList(trackedNames);
    this.#wouldRefuseKeys = new TopList(trackedNames);
    this.#addresses = new TopList(trackedNames);
  }

  /** Counts one request. */
  count(decisions: Decision[], { address, rules = [], turnedAway }: Source): void {
    const refusal = decisions.find(({ allowed }) => !allowed);
    const cause = refusal ? { reason: refusal.reason ?? "limited", policy: refusal.policy } : turnedAway;
    this.#totals[cause ? "refused" : "allowed"]++;
    if (!cause && decisions.some(({ wouldRefuse }) => wouldRefuse)) this.#totals.wouldRefuse++;
    if (decisions.some(({ degraded }) => degraded)) this.#totals.degraded++;
    if (cause) this.#causes.add(cause);
    // The brake's key is everybody's, so it says nothing about who is refused.
    if (cause && cause.policy !== BRAKE_POLICY)
      this.#refusedKeys.add([refusal?.key ?? addressKey(address ?? "unknown"), cause]);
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
        this.#wouldRefuseKeys.add([key, policy]);
      }
    }
  }

  countWrongToken(): void {
    this.#wrongTokens++;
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
    this.#wrongTokens += summary.wrongTokens ?? 0;
    for (const [cause, count] of summary.causes ?? []) this.#causes.add(cause, count);
    for (const [key, count, cause] of summary.refusedKeys ?? []) this.#refusedKeys.add([key, cause], count);
    for (const [key, count, policy] of summary.wouldRefuseKeys ?? [])
      this.#wouldRefuseKeys.add([key, policy], count);
    for (const [address, count] of summary.addresses ?? []) this.#addresses.add(address, count);
    for (const [rule, count] of summary.rules ?? []) this.#addToRule(rule, count);
    return this;
  }

  traffic(): Traffic {
    return {
      totals: this.#totals,
      policies: [...this.#policies],
      ...(this.#origin && { origin: this.#origin }),
      ...(this.#wrongTokens > 0 && { wrongTokens: this.#wrongTokens }),
    };
  }

  summary(listedNames = Infinity): Summary {
    return {
      ...this.traffic(),
      causes: this.#causes.top(listedNames),
      refusedKeys: this.#refusedKeys.top(listedNames).map(([[key, cause], count]) => [key, count, cause]),
      wouldRefuseKeys: this.#wouldRefuseKeys
        .top(listedNames)
        .map(([[key, policy], count]) => [key, count, policy]),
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

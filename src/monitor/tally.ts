import { ANY_HOST, type ByOrigin } from "../by-origin.ts";
import { BRAKE_POLICY } from "../controls/brake.ts";
import type { Decision } from "../operations/answers.ts";
import type { Cause } from "../operations/monitor.ts";
import type { Rank } from "../ranks.ts";
import type { Origin } from "../rules/origins.ts";
import { addressKey } from "../rules/visitor.ts";
import { endedOf } from "./origin-counts.ts";
import type {
  BusyCounts,
  Counts,
  OriginCounts,
  OriginTraffic,
  PolicyCounts,
  Summary,
  Traffic,
} from "./protocol.ts";
import { LATENCY_BOUNDS_MS } from "./protocol.ts";
import { TopList } from "./top-list.ts";

/** The number of policies needs a bound, because callers can invent inline ones without end. */
export const MAX_POLICIES = 100;
export const OTHER_POLICIES = "weir:other";
const ORIGIN_BUSY: Cause = { reason: "origin-busy" };

export interface Source {
  /** The visitor's address, which only proxied requests have. */
  address?: string;
  /** The origin that the request was for. */
  origin?: Origin;
  /** The rules that applied, each by its name or else its number. */
  rules?: (string | number)[];
  /** Why the request was turned away, if no policy did that: it was banned, denied or rejected. */
  turnedAway?: Cause;
  /** Overload control turned the request away before any policy was asked, or in shadow mode would have. */
  busy?: { rank: Rank; isShadow: boolean };
}

export const noCounts = (): Counts => ({ allowed: 0, refused: 0, wouldRefuse: 0, degraded: 0 });

export const noOriginCounts = (): Required<OriginCounts> => ({
  requests: 0,
  late: 0,
  responses: { "1xx": 0, "2xx": 0, "3xx": 0, "4xx": 0, "5xx": 0, unreachable: 0, timeout: 0 },
  latency: { counts: Array(LATENCY_BOUNDS_MS.length + 1).fill(0), sumMs: 0 },
});

export function noBusyCounts(): BusyCounts {
  const none = { first: 0, regular: 0, waiting: 0, newcomer: 0, last: 0 };
  return { turnedAway: { ...none }, wouldTurnAway: { ...none } };
}

export const sumOfRanks = (counts: Partial<Record<Rank, number>> = {}) =>
  Object.values(counts).reduce((sum, count) => sum + count, 0);

/** Adds to each number in `sum`, however deep, the one at the same place in `part`. Another release may count more or less. */
export function addTo(sum: object, part: object | undefined): void {
  for (const [field, total] of Object.entries(sum)) {
    const amount = part && Reflect.get(part, field);
    if (typeof total === "number") Reflect.set(sum, field, total + (amount ?? 0));
    else addTo(total, amount);
  }
}

/** The sum of several spans, without their top lists. */
export const sumOf = (spans: Traffic[]) =>
  spans.reduce((sum, span) => sum.addTraffic(span), new Tally(0)).traffic();

/** Each origin's part of some traffic. */
export const originsIn = ({ origins, origin, busy }: Traffic): ByOrigin<OriginTraffic> =>
  origins ?? [[ANY_HOST, { origin, busy }]];

/** Sums up the traffic of one origin, or of several. Each kind of count is there only once something is added to it. */
class OriginTally {
  readonly traffic: { origin?: Required<OriginCounts>; busy?: BusyCounts } = {};

  get calls(): Required<OriginCounts> {
    this.traffic.origin ??= noOriginCounts();
    return this.traffic.origin;
  }

  get busy(): BusyCounts {
    this.traffic.busy ??= noBusyCounts();
    return this.traffic.busy;
  }

  add({ origin, busy }: OriginTraffic): this {
    // An earlier release counted a call only when it ended.
    if (origin) addTo(this.calls, { requests: endedOf(origin), ...origin });
    if (busy) addTo(this.busy, busy);
    return this;
  }
}

/** Sums up traffic, in fixed memory. */
export class Tally {
  wrongTokens = 0;
  readonly #totals = noCounts();
  readonly #policies = new Map<string, Required<PolicyCounts>>();
  /** Only a deploy can add an origin or a rule, so these need no bound. */
  readonly #origins = new Map<string, OriginTally>();
  readonly #rules = new TopList<string | number>(Infinity);
  readonly #causes: TopList<Cause>;
  readonly #refusedKeys: TopList<string, Cause>;
  readonly #wouldRefuseKeys: TopList<string, string>;
  readonly #addresses: TopList;

  /** Each top list follows up to `trackedNames` names. */
  constructor(trackedNames: number) {
    this.#causes = new TopList(trackedNames);
    this.#refusedKeys = new TopList(trackedNames);
    this.#wouldRefuseKeys = new TopList(trackedNames);
    this.#addresses = new TopList(trackedNames);
  }

  /** Counts one request. */
  count(decisions: Decision[], { address, origin, rules = [], turnedAway, busy }: Source): void {
    const refusal = decisions.find(({ allowed }) => !allowed);
    const ownCause = busy && !busy.isShadow ? ORIGIN_BUSY : turnedAway;
    const cause = refusal ? { reason: refusal.reason ?? "limited", policy: refusal.policy } : ownCause;
    this.#totals[cause ? "refused" : "allowed"]++;
    if (!cause && (busy || decisions.some(({ wouldRefuse }) => wouldRefuse))) this.#totals.wouldRefuse++;
    if (busy) this.#tallyOf(origin?.name).busy[busy.isShadow ? "wouldTurnAway" : "turnedAway"][busy.rank]++;
    if (decisions.some(({ degraded }) => degraded)) this.#totals.degraded++;
    if (cause) this.#causes.add(cause);
    // The brake and a full origin refuse anybody, and a crawl from many addresses would crowd out the keys that matter.
    if (cause && cause !== ORIGIN_BUSY && cause.policy !== BRAKE_POLICY)
      this.#refusedKeys.add(refusal?.key ?? addressKey(address ?? "unknown"), 1, cause);
    if (address) this.#addresses.add(address);
    for (const rule of rules) this.#rules.add(rule);

    for (const { policy, key, allowed, wouldRefuse, degraded } of decisions) {
      // If one policy refused the request, those that had room neither let it through nor stopped it, so they count
      // nothing.
      if (refusal && allowed) continue;
      const counts = this.ofPolicy(policy);
      counts[allowed ? "allowed" : "refused"]++;
      if (degraded) counts.degraded++;
      if (wouldRefuse) {
        counts.wouldRefuse++;
        this.#wouldRefuseKeys.add(key, 1, policy);
      }
    }
  }

  /** A policy's counts, to add to. */
  ofPolicy(policy: string): Required<PolicyCounts> {
    const known = this.#policies.get(policy);
    if (known) return known;
    if (this.#policies.size >= MAX_POLICIES && policy !== OTHER_POLICIES)
      return this.ofPolicy(OTHER_POLICIES);
    const counts = { ...noCounts(), givenBack: 0 };
    this.#policies.set(policy, counts);
    return counts;
  }

  /** An origin's counts, to add to. Traffic that never called it has none. */
  ofOrigin(name?: string): Required<OriginCounts> {
    return this.#tallyOf(name).calls;
  }

  #tallyOf(name = ANY_HOST): OriginTally {
    let tally = this.#origins.get(name);
    if (!tally) {
      tally = new OriginTally();
      this.#origins.set(name, tally);
    }
    return tally;
  }

  addTraffic(traffic: Traffic): this {
    const { totals, policies, wrongTokens = 0 } = traffic;
    addTo(this.#totals, totals);
    for (const [policy, counts] of policies) addTo(this.ofPolicy(policy), counts);
    for (const [name, part] of originsIn(traffic))
      if (part.origin || part.busy) this.#tallyOf(name).add(part);
    this.wrongTokens += wrongTokens;
    return this;
  }

  addSummary(summary: Summary): this {
    for (const row of summary.causes ?? []) this.#causes.add(...row);
    for (const row of summary.refusedKeys) this.#refusedKeys.add(...row);
    for (const row of summary.wouldRefuseKeys) this.#wouldRefuseKeys.add(...row);
    for (const row of summary.addresses) this.#addresses.add(...row);
    for (const row of summary.rules ?? []) this.#rules.add(...row);
    return this.addTraffic(summary);
  }

  traffic(): Traffic {
    const wrongTokens = this.wrongTokens || undefined;
    const origins: ByOrigin<OriginTraffic> = Array.from(this.#origins, ([name, one]) => [name, one.traffic]);
    const ofOrigins = origins.some(([name]) => name !== ANY_HOST)
      ? { ...origins.reduce((sum, [, part]) => sum.add(part), new OriginTally()).traffic, origins }
      : origins[0]?.[1];
    return { totals: this.#totals, policies: [...this.#policies], ...ofOrigins, wrongTokens };
  }

  summary(listedNames = Infinity): Summary {
    const rules = this.#rules.top(Infinity);
    return {
      ...this.traffic(),
      causes: this.#causes.top(listedNames),
      refusedKeys: this.#refusedKeys.top(listedNames),
      wouldRefuseKeys: this.#wouldRefuseKeys.top(listedNames),
      addresses: this.#addresses.top(listedNames),
      rules: rules.length > 0 ? rules : undefined,
    };
  }
}

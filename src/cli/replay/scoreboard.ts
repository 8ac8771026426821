import type { Config } from "../../config/config.ts";
import { nameOrNumberOf, type Rule } from "../../rules/rule.ts";
import { addressKey } from "../../rules/visitor.ts";
import type { Outcome } from "./replayer.ts";
import { isStandIn } from "./router.ts";
import { Score } from "./score.ts";

/** Sums up a replay's outcomes: in all, for each policy, and for each rule. */
export class Scoreboard {
  readonly #site = new Score();
  readonly #turnedAway = { denied: 0, rejected: 0 };
  readonly #policies: Map<string, Score>;
  /** `unjudged` counts the requests that a rule might have applied to, but that the log says too little about. */
  readonly #rules: { rule: Rule; score: Score; unjudged: number; lacking: Set<string> }[];

  constructor({ policies, rules }: Config) {
    this.#policies = new Map(policies.all.map(({ name }) => [name, new Score()]));
    this.#rules = rules.map((rule) => ({ rule, score: new Score(), unjudged: 0, lacking: new Set() }));
  }

  count({ entry, route, grants, isAllowed }: Outcome): void {
    const { refusedKey } = grants;
    const visitorKey = addressKey(route.visitor.group);
    this.#site.add(isAllowed ? "allowed" : "refused", entry, refusedKey ?? visitorKey);
    // A limit's refusal is answered in place of a rejection.
    const isTurnedAway = route.outcome !== "forward" && refusedKey === undefined;
    if (isTurnedAway) this.#turnedAway[route.outcome === "deny" ? "denied" : "rejected"]++;
    if (route.rule && (isTurnedAway || route.outcome === "forward")) {
      const score = this.#rules[route.rule.index]?.score;
      score?.add("matched", entry, visitorKey);
      score?.add(isTurnedAway ? "refused" : "allowed", entry, visitorKey);
    }

    for (const { rule, key } of route.matches) {
      const row = this.#rules[rule.index];
      if (row && isStandIn(rule)) {
        row.unjudged++;
        for (const label of rule.lacking) row.lacking.add(label);
      } else {
        row?.score.add("matched", entry, key);
        // A rule with only a priority has no limit, under which it would be scored below.
        if (isAllowed && rule.policies.length === 0) row?.score.add("allowed", entry, key);
      }
    }

    for (const { policy, key, rules, check } of route.limits) {
      // Weir's own policy for preflights is in no configuration, so it is listed only once it is met.
      if (!this.#policies.has(policy.name)) this.#policies.set(policy.name, new Score());
      const ofPolicy = this.#policies.get(policy.name);
      ofPolicy?.add("matched", entry, key);
      const decision = grants.byCheck.get(check);
      for (const score of [ofPolicy, ...rules.map(({ index }) => this.#rules[index]?.score)]) {
        if (isAllowed) score?.add("allowed", entry, key);
        if (isAllowed && decision?.waitMs && !check.shadow) score?.add("waited", entry, key);
        if (isAllowed && decision?.reason && check.shadow) score?.add("wouldRefuse", entry, key);
        if (decision?.reason && !check.shadow) score?.add("refused", entry, key);
      }
    }
  }

  report() {
    const { allowed, refused, topRefused } = this.#site.report();
    const policies = Object.fromEntries([...this.#policies].map(([name, score]) => [name, score.report()]));
    const rules = this.#rules.map(({ rule, score, unjudged, lacking }) => {
      const notJudged = unjudged > 0 ? { requests: unjudged, lacking: [...lacking] } : null;
      return { rule: nameOrNumberOf(rule), action: rule.action, ...score.report(), notJudged };
    });
    return { allowed, refused, ...this.#turnedAway, topRefused, policies, rules };
  }
}

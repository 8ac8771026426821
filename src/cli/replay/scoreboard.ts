import type { Config } from "../../config/config.ts";
import { isCounting, nameOrNumberOf, type Rule } from "../../rules/rule.ts";
import { addressKey } from "../../rules/visitor.ts";
import type { Outcome } from "./replayer.ts";
import { isStandIn } from "./router.ts";
import { Score } from "./score.ts";

/** What stands for the policy where none refused. Weir's own names have a colon, which nobody else's can. */
const TURNED_AWAY_BY = { deny: "weir:denied", reject: "weir:rejected" };

/** Sums up a replay's outcomes: in all, for each policy, and for each rule. */
export class Scoreboard {
  readonly #site = new Score();
  /** The whole site again, for what shadow policies would refuse. */
  readonly #shadows = new Score();
  readonly #turnedAway = { denied: 0, rejected: 0 };
  readonly #policies: Map<string, Score>;
  /** `unjudged` counts the requests that a rule might have applied to, but that the log says too little about. */
  readonly #rules: { rule: Rule; score: Score; unjudged: number; lacking: Set<string> }[];

  constructor({ policies, rules }: Config) {
    this.#policies = new Map(policies.all.map(({ name }) => [name, new Score()]));
    this.#rules = rules.map((rule) => ({ rule, score: new Score(), unjudged: 0, lacking: new Set() }));
  }

  /** Returns whether the request was allowed although a shadow policy would have refused it. */
  count({ entry, route, grants, isAllowed }: Outcome): boolean {
    const visitorKey = addressKey(route.visitor.group);
    this.#site.add(isAllowed ? "allowed" : "refused", entry, visitorKey);
    const ofSettlingRule = route.rule && this.#rules[route.rule.index]?.score;
    if (route.outcome === "forward") {
      ofSettlingRule?.add("matched", entry, visitorKey);
      ofSettlingRule?.add("allowed", entry, visitorKey);
    } else if (grants.isGranted) {
      // Otherwise a limit's refusal is answered in place of the rejection.
      this.#turnedAway[route.outcome === "deny" ? "denied" : "rejected"]++;
      ofSettlingRule?.add("matched", entry, visitorKey);
      for (const score of [this.#site, ofSettlingRule])
        score?.refuse("refused", entry, visitorKey, TURNED_AWAY_BY[route.outcome]);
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

    let wouldRefuse = false;
    for (const { policy, key, rules, check } of route.limits) {
      // Weir's own policy for preflights is in no configuration, so it is listed only once it is met.
      if (!this.#policies.has(policy.name)) this.#policies.set(policy.name, new Score());
      const ofPolicy = this.#policies.get(policy.name);
      ofPolicy?.add("matched", entry, key);
      const decision = grants.byCheck.get(check);
      const scores = [ofPolicy, ...rules.map(({ index }) => this.#rules[index]?.score)];
      for (const score of scores) {
        if (isAllowed) score?.add("allowed", entry, key);
        if (isAllowed && decision?.waitMs && !check.shadow) score?.add("waited", entry, key);
      }
      if (!decision?.reason || (check.shadow && !isAllowed)) continue;
      if (check.shadow) wouldRefuse = true;
      for (const score of [...scores, check.shadow ? this.#shadows : this.#site])
        score?.refuse(check.shadow ? "wouldRefuse" : "refused", entry, key, policy.name);
    }
    return wouldRefuse;
  }

  report() {
    const { allowed, refused, topRefused } = this.#site.report();
    const { wouldRefuse, topRefused: topWouldRefuse } = this.#shadows.report();
    const policies = Object.fromEntries([...this.#policies].map(([name, score]) => [name, score.report()]));
    const rules = this.#rules.map(({ rule, score, unjudged, lacking }) => {
      const notJudged = unjudged > 0 ? { requests: unjudged, lacking: [...lacking] } : null;
      const policies = isCounting(rule) ? rule.policies.map(({ name }) => name) : [];
      return { rule: nameOrNumberOf(rule), action: rule.action, policies, ...score.report(), notJudged };
    });
    return {
      allowed,
      refused,
      ...this.#turnedAway,
      wouldRefuse,
      topRefused,
      topWouldRefuse,
      policies,
      rules,
    };
  }
}

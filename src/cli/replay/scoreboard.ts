import type { Config } from "../../config/config.ts";
import { isCounting, nameOrNumberOf, type Rule } from "../../rules/rule.ts";
import type { Outcome } from "./replayer.ts";
import { isStandIn } from "./router.ts";
import { refusalOf, Score } from "./score.ts";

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
  #serial = 0;

  constructor({ policies, rules }: Config) {
    this.#policies = new Map(policies.all.map(({ name }) => [name, new Score()]));
    this.#rules = rules.map((rule) => ({ rule, score: new Score(), unjudged: 0, lacking: new Set() }));
  }

  /** Returns whether the request was allowed although a shadow policy would have refused it. */
  count({ entry, route, grants, isAllowed }: Outcome): boolean {
    const serial = ++this.#serial;
    const { atMs } = entry;
    (isAllowed ? this.#site.allowed : this.#site.refused).add(serial);
    const ofSettlingRule = route.rule && this.#rules[route.rule.index]?.score;
    if (route.outcome === "forward") {
      ofSettlingRule?.match(serial, route.visitor.key, atMs);
      ofSettlingRule?.allowed.add(serial);
    } else if (grants.isGranted) {
      // Otherwise a limit's refusal is answered in place of the rejection.
      this.#turnedAway[route.outcome === "deny" ? "denied" : "rejected"]++;
      const refusal = refusalOf(serial, entry, route.visitor.key, TURNED_AWAY_BY[route.outcome]);
      ofSettlingRule?.match(serial, route.visitor.key, atMs);
      ofSettlingRule?.refuse(refusal);
      this.#site.refuse(refusal);
    }

    for (const { rule, key } of route.matches) {
      const row = this.#rules[rule.index];
      if (row && isStandIn(rule)) {
        row.unjudged++;
        for (const label of rule.lacking) row.lacking.add(label);
      } else {
        row?.score.match(serial, key, atMs);
        // A rule with only a priority has no limit, under which it would be scored below.
        if (isAllowed && rule.policies.length === 0) row?.score.allowed.add(serial);
      }
    }

    let wouldRefuse = false;
    for (const { policy, key, rules, check } of route.limits) {
      const decision = grants.byCheck.get(check);
      const isRefused = decision?.reason && (isAllowed || !check.shadow);
      const refusal = isRefused && refusalOf(serial, entry, key, policy.name, check.shadow);
      const note = (score?: Score) => {
        if (isAllowed) score?.allowed.add(serial);
        if (isAllowed && decision?.waitMs && !check.shadow) score?.waited.add(serial);
        if (refusal) score?.refuse(refusal);
      };
      const ofPolicy = this.#scoreOf(policy.name);
      ofPolicy.match(serial, key, atMs);
      note(ofPolicy);
      for (const { index } of rules) note(this.#rules[index]?.score);
      if (!refusal) continue;
      wouldRefuse ||= refusal.isShadow;
      (refusal.isShadow ? this.#shadows : this.#site).refuse(refusal);
    }
    return wouldRefuse;
  }

  /** Weir's own policy for preflights is in no configuration, so it is listed only once it is met. */
  #scoreOf(policy: string): Score {
    return this.#policies.get(policy) ?? (this.#policies.set(policy, new Score()).get(policy) as Score);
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

import type { Config } from "../../config/config.ts";
import type { TurningAway } from "../../rules/route.ts";
import { nameOrNumberOf, type Rule } from "../../rules/rule.ts";
import { addressKey } from "../../rules/visitor.ts";
import { isStandIn } from "./planner.ts";
import { Refusals } from "./refusals.ts";
import { type Outcome, pathOf, refusedKeyOf } from "./replayer.ts";
import { Score, type ScoreReport } from "./score.ts";
import { Timeline } from "./timeline.ts";

const MAX_BARS = 400;

export interface RuleReport extends ScoreReport {
  /** Its name, or else its number. */
  rule: string | number;
  action: Rule["action"];
  /** The requests that it might have applied to, but that the log says too little about. */
  notJudged: { requests: number; lacking: string[] } | null;
}

/** Sums up a replay's outcomes: in all, for each policy, and for each rule. */
export class Scoreboard {
  readonly timeline = new Timeline(MAX_BARS);
  readonly #totals = { allowed: 0, refused: 0, denied: 0, rejected: 0 };
  readonly #refusals = new Refusals();
  readonly #policies: Map<string, Score>;
  readonly #rules: { rule: Rule; score: Score; unjudged: number; lacking: Set<string> }[];

  constructor({ policies, rules }: Config) {
    this.#policies = new Map(policies.all.map(({ name }) => [name, new Score()]));
    this.#rules = rules.map((rule) => ({ rule, score: new Score(), unjudged: 0, lacking: new Set() }));
  }

  count(outcome: Outcome): void {
    const { entry, plan, decisions, isAllowed } = outcome;
    this.#totals[isAllowed ? "allowed" : "refused"]++;
    this.timeline.add(entry.atMs, Number(isAllowed), Number(!isAllowed));
    const refusedKey = refusedKeyOf(decisions);
    if (!isAllowed) this.#refusals.add(refusedKey ?? addressKey(plan.client.group), pathOf(entry));
    // A limit's refusal is answered in place of a rejection.
    if (plan.outcome !== "forward" && refusedKey === undefined) this.#countTurningAway(outcome, plan);
    this.#countLimits(outcome);
  }

  report() {
    const policies = Object.fromEntries(
      Array.from(this.#policies, ([name, score]) => [name, score.report()]),
    );
    const rules = this.#rules.map(({ rule, score, unjudged, lacking }): RuleReport => {
      const notJudged = unjudged > 0 ? { requests: unjudged, lacking: [...lacking] } : null;
      return { rule: nameOrNumberOf(rule), action: rule.action, ...score.report(), notJudged };
    });
    return { ...this.#totals, topRefused: this.#refusals.top(), policies, rules };
  }

  #countTurningAway({ entry }: Outcome, { outcome, rule, client }: TurningAway): void {
    this.#totals[outcome === "deny" ? "denied" : "rejected"]++;
    const score = rule && this.#rowOf(rule).score;
    score?.match(entry, addressKey(client.group));
    score?.refuse(entry, addressKey(client.group));
  }

  #countLimits({ entry, plan, decisions, isAllowed }: Outcome): void {
    if (plan.outcome === "forward" && plan.rule) {
      const { score } = this.#rowOf(plan.rule);
      score.match(entry, addressKey(plan.client.group));
      score.allow(entry, false);
    }
    for (const { rule, key } of plan.matches) {
      const row = this.#rowOf(rule);
      if (isStandIn(rule)) {
        row.unjudged++;
        for (const label of rule.lacking) row.lacking.add(label);
      } else row.score.match(entry, key);
    }
    for (const { policy, key, rules, check } of plan.limits) {
      const ofPolicy = this.#scoreOf(policy.name);
      ofPolicy.match(entry, key);
      const decision = decisions.get(check);
      for (const score of [ofPolicy, ...rules.map((rule) => this.#rowOf(rule).score)]) {
        if (isAllowed) score.allow(entry, !check.shadow && Boolean(decision?.waitMs));
        if (decision?.reason && (isAllowed || !check.shadow)) score.refuse(entry, key, check.shadow);
      }
    }
  }

  #rowOf({ index }: Rule) {
    const row = this.#rules[index];
    if (!row) throw new Error(`There is no rule ${index}.`);
    return row;
  }

  /** Weir's own policy for preflights is in no configuration, so it is listed only once it is met. */
  #scoreOf(policy: string): Score {
    const score = this.#policies.get(policy) ?? new Score();
    this.#policies.set(policy, score);
    return score;
  }
}

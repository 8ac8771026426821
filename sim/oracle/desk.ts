import type { overridesOf } from "../model/admin.ts";
import { Key } from "../model/key.ts";
import { expectedReply, isChange, tidy } from "../model/model.ts";
import type { BucketDecision, BucketRef, Check, Figures, Rate, Reply, SentGrant } from "../model/terms.ts";
import { isRefused } from "./auditor.ts";

/** A policy, as the model knows it. One that is only the name of a stored rate has no rate. */
export type Terms = Omit<Check, "key" | "cost">;

/** What a caller adds to a policy, in any operation. */
export interface Asked extends Pick<Check, "key" | "client" | "plan" | "anchor" | "id" | "maxWaitMs"> {
  terms: Terms;
  cost: number;
}

type Heard = { id?: string } | undefined;

class Failure extends Error {
  readonly error: unknown;

  constructor(error: unknown) {
    super();
    this.error = error;
  }
}

/**
 * What the API must answer a caller who does one thing at a time, in a world with no delays. It has a model of each key
 * to itself, and never looks at the wire.
 */
export class Desk {
  readonly #keys = new Map<string, Key>();
  readonly #configured: Terms[];
  readonly #clock: { now(): number };
  #sentGrants = 0;

  constructor(configured: Terms[], clock: { now(): number }) {
    this.#configured = configured;
    this.#clock = clock;
  }

  /** The answer that `work` gives, or the error that it must meet. */
  static outcomeOf(work: () => object): object {
    try {
      return { error: undefined, ...work() };
    } catch (failure) {
      if (failure instanceof Failure) return { error: failure.error };
      throw failure;
    }
  }

  run<Answer = Reply>(
    name: string,
    command: { op: string } & Record<string, unknown>,
    heard: Reply = {},
  ): Answer {
    const key = this.#keys.get(name) ?? new Key();
    this.#keys.set(name, key);
    const reply: Reply = expectedReply(key, command, this.#clock.now(), heard);
    if (isChange(command)) tidy(key, this.#clock.now());
    if (reply.error) throw new Failure(reply.error);
    return reply as Answer;
  }

  restart(key: string): void {
    this.#keys.get(key)?.forgetWoken();
  }

  check(asked: Asked, heard: Heard, peek = false) {
    const [answer] = this.#ask([checkOf(asked)], [heard], peek);
    return decisionOf(checkOf(asked), answer as BucketDecision);
  }

  /** Keys are asked in turn, or all at once. After a refusal, what the others granted goes back. */
  checkAll(all: Asked[], isParallel: boolean, heard: Heard[]) {
    const checks = all.map(checkOf);
    const groups = [...new Set(checks.map(({ key }) => key))].map((key) =>
      checks.filter((check) => check.key === key),
    );
    const byCheck = new Map<Check, BucketDecision>();
    const ask = (group: Check[], peek: boolean) => {
      // Until every key has answered, a grant is provisional.
      const provisional = groups.length > 1 && !peek && (isParallel || group !== groups.at(-1));
      const answers = this.#ask(
        group.map((check) => ({ ...check, provisional })),
        group.map((check) => heard[checks.indexOf(check)]),
        peek,
      );
      for (const [index, check] of group.entries()) byCheck.set(check, answers[index] as BucketDecision);
      return isRefused(group, answers);
    };
    const giveBack = () => {
      for (const [check, answer] of groups.length > 1 ? byCheck : []) {
        if (!answer.grant || (check.cost === 0 && check.id === undefined)) continue;
        const command = { op: "handIn", refund: [answer.grant], keep: [] };
        byCheck.set(check, {
          ...answer,
          ...this.run<{ figures: Figures[] }>(check.key, command).figures[0],
        });
      }
    };
    let refused = false;
    try {
      for (const group of groups) if (!refused || isParallel) refused = ask(group, false) || refused;
    } catch (failure) {
      giveBack();
      throw failure;
    }
    if (refused) giveBack();
    else
      for (const [{ key }, { grant }] of byCheck)
        if (grant && groups.length > 1) this.run(key, { op: "handIn", refund: [], keep: [grant] });
    for (const group of groups) if (!byCheck.has(group[0] as Check)) ask(group, true);

    const decisions = checks.map((check) => decisionOf(check, byCheck.get(check) as BucketDecision));
    const waitMs = Math.max(...decisions.map((one) => one.waitMs));
    const retryAfterMs = Math.max(waitMs, ...decisions.map((one) => one.retryAfterMs ?? Infinity));
    if (decisions.every(({ allowed }) => allowed))
      return { allowed: true, retryAfterMs: 0, waitMs, decisions };
    return {
      allowed: false,
      retryAfterMs: retryAfterMs === Infinity ? null : retryAfterMs,
      waitMs: 0,
      decisions,
    };
  }

  charge(asked: Asked) {
    const { key, cost, id, terms } = asked;
    const answer = this.run<BucketDecision>(key, { op: "charge", ...bucketOf(asked), cost, id });
    return decisionOf({ policy: terms.policy, key, cost }, answer);
  }

  /** Any of an admin's operations that answer with the key's state. */
  administer(key: string, command: { op: string } & Record<string, unknown>): object {
    const policies = this.#configured.map((terms) => bucketOf({ terms }));
    return { key, ...this.run(key, { ...command, policies }) };
  }

  listOverrides(policy: Terms | undefined) {
    const name = policy?.policy.toLowerCase();
    const configured = this.#configured.find((terms) => terms === policy);
    return [...this.#keys.keys()]
      .sort()
      .map((key) => ({ key, ...this.run<ReturnType<typeof overridesOf>>(key, { op: "getOverrides" }) }))
      .filter(({ rates, blocks, topUps = [], plan, anchor }) =>
        [
          ...[...rates, ...blocks, ...topUps].map((one) => !name || (one.policy ?? name) === name),
          plan && (!name || configured?.plans),
          anchor && (!name || configured?.rate?.algorithm === "fixed-window"),
        ].some(Boolean),
      );
  }

  #ask(checks: Check[], heard: Heard[], peek: boolean): BucketDecision[] {
    const names = checks.map(({ cost }, index) => ({
      id: heard[index]?.id,
      grant: { permits: cost, serial: ++this.#sentGrants },
    }));
    const command = { op: "check", checks, peek, wantsGrants: true };
    const { decisions = [] } = this.run(checks[0]?.key ?? "", command, { decisions: names as never });
    return decisions.map((answer, index) => ({
      ...answer,
      grant: answer.grant && (names[index]?.grant as SentGrant),
    }));
  }
}

/** A plan or an anchor means nothing to a policy that has no use for it. */
export function bucketOf({ terms, client, plan, anchor }: Pick<Asked, "terms"> & Partial<Asked>): BucketRef {
  const { policy, rate, plans } = terms;
  const hasWindows = !rate || rate.algorithm === "fixed-window";
  return { policy, rate, plans, client, plan: plans && plan, anchor: hasWindows ? anchor : undefined };
}

/** Only a check takes a missing plan for the policy's own rate. */
export function checkOf(asked: Asked): Check {
  const { terms, key, cost, id, maxWaitMs, plan = "" } = asked;
  return { ...terms, ...bucketOf({ ...asked, plan }), key, cost, id, maxWaitMs };
}

function decisionOf({ policy, key, shadow }: Check, answer: BucketDecision) {
  const {
    reason,
    limit,
    periodMs,
    used,
    remaining,
    resetMs,
    retryAfterMs,
    waitMs,
    id,
    unit,
    paused,
    replayed,
  } = answer;
  return {
    ...{ policy, key, reason, limit, periodMs, used, remaining, resetMs, id, unit, paused, replayed },
    ...(shadow
      ? { allowed: true, retryAfterMs: 0, waitMs: 0, shadow, wouldRefuse: reason && true }
      : { allowed: !reason, retryAfterMs, waitMs, shadow: undefined, wouldRefuse: undefined }),
    degraded: undefined,
    estimated: undefined,
  };
}

/** Answers state a rate in words. These are the fields that it has in common with the model's. */
export function withBriefRates(answer: unknown): unknown {
  if (typeof answer !== "object" || !answer) return answer;
  if (Array.isArray(answer)) return answer.map(withBriefRates);
  if (!("algorithm" in answer))
    return Object.fromEntries(Object.entries(answer).map(([name, value]) => [name, withBriefRates(value)]));
  const { algorithm, scope, limit, burst, timeZone, anchor } = answer as Rate;
  return { algorithm, scope, limit, burst, timeZone, anchor };
}

import type * as v from "valibot";
import type { Policies } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { Check, Verdict } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Decision } from "../operations/answers.ts";
import type { Operations } from "../operations/interfaces.ts";
import type { checkRequest } from "../operations/requests.ts";
import type { Handlers } from "../operations/serve.ts";
import { checkUnder, type Policy } from "../rules/policy.ts";
import { warningAbout } from "./admin-handlers.ts";
import { ask, type Context } from "./backend.ts";
import { join, toDecision } from "./decision.ts";
import { decideInParallel } from "./in-parallel.ts";
import { decideInTurn } from "./in-turn.ts";
import { byKey, decisionsOf, note } from "./verdicts.ts";

export interface LimiterParts extends Context {
  policies: Policies;
  /** Whether `setRate` may override a configured policy. */
  isAdmin: boolean;
  /** Hears the decisions of each check that could spend. */
  onDecided?: (decisions: Decision[]) => void;
}

/** The operations of the API token, over any backend. */
export function limiterHandlers(parts: LimiterParts): Handlers<keyof Operations> {
  const { backend, policies, isAdmin, onDecided } = parts;

  function resolve(named: string | Policy): Policy {
    if (typeof named === "string") {
      // With no rate to count by, there is nothing to fall back on.
      return policies.find(named) ?? { name: named, shadow: false, onError: "deny" };
    }
    if (policies.find(named.name))
      throw new WeirError(400, `policy.name: "${named.name}" is a configured policy; pass just its name`);
    return named;
  }

  function toCheck(request: v.InferOutput<typeof checkRequest>): Check {
    return checkUnder(resolve(request.policy), request);
  }

  function report(check: Check, verdict: Verdict | undefined): Decision {
    const decision = toDecision(check, verdict as Verdict);
    onDecided?.([decision]);
    return decision;
  }

  const peek = async (key: string, claims: Check[]) =>
    (await ask(backend, key, { op: "check", claims, peek: true })).verdicts;

  return {
    async check(request) {
      const check = toCheck(request);
      return report(check, (await ask(backend, check.key, { op: "check", claims: [check] })).verdicts[0]);
    },

    async checkAll(request) {
      const checks = request.checks.map(toCheck);
      const hasSeveralKeys = byKey(checks).size > 1;
      if (hasSeveralKeys && checks.some(({ maxWaitMs }) => maxWaitMs)) {
        throw new WeirError(400, "checks: maxWaitMs above 0 needs every check to have the same key");
      }
      requireOneDefinitionEach(checks);
      const decide = request.parallel && hasSeveralKeys ? decideInParallel : decideInTurn;
      const verdicts = await decide(parts, checks);
      onDecided?.(decisionsOf(verdicts));
      // Keys that a refusal spared are only looked at, so that there is still a decision for each check.
      const unasked = byKey(checks.filter((check) => !verdicts.has(check)));
      await Promise.all(
        Array.from(unasked, async ([key, group]) => note(verdicts, group, await peek(key, group))),
      );
      return join(checks.map((check) => toDecision(check, verdicts.get(check) as Verdict)));
    },

    async acquire(request, signal) {
      const check = toCheck(request);
      signal?.throwIfAborted();
      return report(check, (await decideInTurn(parts, [check], { hold: { signal } })).get(check));
    },

    async peek(request) {
      const check = toCheck(request);
      return toDecision(check, (await peek(check.key, [check]))[0] as Verdict);
    },

    async settle({ policy, key, client, id, cost, unlessRepeated }) {
      const { name, rate } = resolve(policy);
      const { settled, remaining } = await ask(backend, key, {
        op: "settle",
        policy: name,
        rate,
        client,
        id,
        cost,
        unlessRepeated,
      });
      return { settled, remaining };
    },

    async setRate({ policy, key, rate: draft, ifAbsent, reset, duration: durationMs }) {
      const { name, rate } = resolve(policy);
      if (!isAdmin && policies.find(name)) {
        throw new WeirError(403, `policy: "${name}" is configured, so only an admin may set a rate for it`);
      }
      const reply = await ask(backend, key, {
        op: "setRate",
        policy: name,
        rate,
        draft,
        ifAbsent,
        reset,
        durationMs,
      });
      return { applied: reply.applied, rate: reply.rate && stateRate(reply.rate), ...warningAbout(key) };
    },

    async getRate({ policy, key }) {
      const { name, rate } = resolve(policy);
      const reply = await ask(backend, key, { op: "getRate", policy: name, rate });
      return { rate: reply.rate && stateRate(reply.rate) };
    },
  };
}

/** A name means one bucket, which cannot keep two rates. */
function requireOneDefinitionEach(checks: Check[]): void {
  const definitionOf = ({ policy, rate, blockForMs, leaseMs, overdraft, shadow, onError }: Check) =>
    JSON.stringify([policy, rate, blockForMs, leaseMs, overdraft, shadow, onError]);
  for (const [index, check] of checks.entries()) {
    const { key, policy } = check;
    const first = checks.find(
      (other) => other.key === key && other.policy.toLowerCase() === policy.toLowerCase(),
    );
    if (definitionOf(first ?? check) === definitionOf(check)) continue;
    const cause = `an earlier check of this key states "${policy}" differently; give each limit its own name`;
    throw new WeirError(400, `checks[${index}].policy: ${cause}`);
  }
}

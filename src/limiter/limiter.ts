import type * as v from "valibot";
import { parse } from "../config/parse.ts";
import type { Policies } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import { WeirError } from "../error.ts";
import type { Policy } from "../rules/policy.ts";
import { byKey, decideInTurn } from "./all-or-nothing.ts";
import type { Decision } from "./answers.ts";
import { type Check, join, type Ruling } from "./check.ts";
import type { Decider } from "./decider.ts";
import type { Operations } from "./operations.ts";
import {
  acquireRequest,
  checkAllRequest,
  checkRequest,
  getRateRequest,
  setRateRequest,
  settleRequest,
} from "./requests.ts";

export interface LimiterParts {
  decider: Decider;
  policies: Policies;
  /** Whether `setRate` may override a configured policy. */
  isAdmin: boolean;
  /** Hears the decisions of each check that could spend. */
  onDecided?: (decisions: Decision[]) => void;
}

/** The operations, as a Worker performs them against objects. */
export function createOperations({ decider, policies, isAdmin, onDecided }: LimiterParts): Operations {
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
    return { ...request, policy: resolve(request.policy) };
  }

  function report([ruling]: Ruling[]): Decision {
    const { decision } = ruling as Ruling;
    onDecided?.([decision]);
    return decision;
  }

  return {
    async check(request) {
      const check = toCheck(parse(checkRequest, request));
      return report(await decider.decide(check.key, [check], "final"));
    },

    async checkAll(request) {
      const checks = parse(checkAllRequest, request).checks.map(toCheck);
      if (byKey(checks).size > 1 && checks.some(({ maxWaitMs }) => maxWaitMs > 0)) {
        throw new WeirError(400, "checks: maxWaitMs above 0 needs every check to have the same key");
      }
      requireOneDefinitionEach(checks);
      const asked = await decideInTurn(decider, checks);
      onDecided?.(asked.map(({ decision }) => decision));
      // Keys that a refusal spared are only looked at, so that there is still a decision for each check.
      const unasked = byKey(checks.filter((check) => !asked.some((ruling) => ruling.check === check)));
      const peeked = await Promise.all(
        Array.from(unasked, ([key, group]) => decider.decide(key, group, "peek")),
      );
      const rulings = [...asked, ...peeked.flat()].sort(
        (a, b) => checks.indexOf(a.check) - checks.indexOf(b.check),
      );
      return join(rulings.map(({ decision }) => decision));
    },

    async acquire(request, signal) {
      const check = toCheck(parse(acquireRequest, request));
      signal?.throwIfAborted();
      return report(await decideInTurn(decider, [check], { hold: { signal } }));
    },

    async peek(request) {
      const check = toCheck(parse(checkRequest, request));
      const [ruling] = await decider.decide(check.key, [check], "peek");
      return (ruling as Ruling).decision;
    },

    async settle(request) {
      const { policy, key, client, id, cost } = parse(settleRequest, request);
      const { name, rate } = resolve(policy);
      const { settled, remaining } = await decider.send(key, {
        op: "settle",
        policy: name,
        rate,
        client,
        id,
        cost,
      });
      return { settled, remaining };
    },

    async setRate(request) {
      const {
        policy,
        key,
        rate: draft,
        ifAbsent,
        reset,
        duration: durationMs,
      } = parse(setRateRequest, request);
      const { name, rate } = resolve(policy);
      if (!isAdmin && policies.find(name)) {
        throw new WeirError(403, `policy: "${name}" is configured, so only an admin may set a rate for it`);
      }
      const reply = await decider.send(key, {
        op: "setRate",
        policy: name,
        rate,
        draft,
        ifAbsent,
        reset,
        durationMs,
      });
      return { applied: reply.applied, rate: reply.rate && stateRate(reply.rate) };
    },

    async getRate(request) {
      const { policy, key } = parse(getRateRequest, request);
      const { name, rate } = resolve(policy);
      const reply = await decider.send(key, { op: "getRate", policy: name, rate });
      return { rate: reply.rate && stateRate(reply.rate) };
    },
  };
}

/** A name means one bucket, which cannot keep two rates. */
function requireOneDefinitionEach(checks: Check[]): void {
  for (const [index, { key, policy }] of checks.entries()) {
    const isTwin = (other: Check) =>
      other.key === key && other.policy.name.toLowerCase() === policy.name.toLowerCase();
    if (JSON.stringify(checks.find(isTwin)?.policy) === JSON.stringify(policy)) continue;
    const cause = `an earlier check of this key states "${policy.name}" differently; give each limit its own name`;
    throw new WeirError(400, `checks[${index}].policy: ${cause}`);
  }
}

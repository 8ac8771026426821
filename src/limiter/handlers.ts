import type * as v from "valibot";
import type { PolicyTable } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { BucketDecision, BucketRef, Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Decision } from "../operations/answers.ts";
import type { Operations } from "../operations/interfaces.ts";
import type { checkRequest } from "../operations/requests.ts";
import type { Handlers } from "../operations/serve.ts";
import { bucketUnder, checkUnder, type Policy } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { decide, type Manner } from "./decide.ts";
import { join, toDecision } from "./decision.ts";
import { change } from "./directory.ts";
import type { Grants } from "./grants.ts";
import { requireListedPlan, resolvePolicy } from "./named-policy.ts";
import { tryTwice } from "./slot-keeper.ts";
import { byKey, note } from "./verdicts.ts";

export interface LimiterParts extends Context {
  policies: PolicyTable;
  /** Whether `setRate` and `pause` may override a configured policy. */
  isAdmin: boolean;
  /** Only a limiter whose policies can change needs this. */
  decideInForce?: (checksNow: () => Check[], manner: Manner) => Promise<Grants>;
  /** Hears the decisions of each check that could spend. */
  onDecided?: (decisions: Decision[]) => void;
}

/** The operations of the API token, over any backend. */
export function limiterHandlers(parts: LimiterParts): Handlers<keyof Operations> {
  const { backend, policies, isAdmin, onDecided } = parts;

  const resolve = (named: string | Policy) => resolvePolicy(policies, named);

  function toCheck(request: v.InferOutput<typeof checkRequest>): Check {
    if (request.plan) requireListedPlan(request.plan, policies, [request.policy]);
    return checkUnder(resolve(request.policy), request);
  }

  function toBucket(
    request: { policy: string | Policy } & Pick<Check, "client" | "plan" | "anchor">,
  ): BucketRef {
    requireListedPlan(request.plan, policies, [request.policy]);
    return bucketUnder(resolve(request.policy), request);
  }

  function requireMayChange({ policy }: BucketRef, change: string): void {
    if (!isAdmin && policies.find(policy))
      throw new WeirError(403, `policy: "${policy}" is configured, so only an admin may ${change}`);
  }

  /** Decides a request under the policies in force, and reports its decisions. */
  async function decideAndReport(checksNow: () => Check[], manner: Manner) {
    const grants = await (parts.decideInForce?.(checksNow, manner) ?? decide(parts, checksNow(), manner));
    const { checks, byCheck, decisions } = grants;
    onDecided?.(decisions);
    return { checks, byCheck, decisions };
  }

  async function decideOne(request: v.InferOutput<typeof checkRequest>, manner: Manner) {
    return (await decideAndReport(() => [toCheck(request)], manner)).decisions[0] as Decision;
  }

  function toChecks(requests: v.InferOutput<typeof checkRequest>[]): Check[] {
    const named = requests.map(({ policy }) => policy);
    const checks = requests.map((one, index) => {
      requireListedPlan(one.plan, policies, named, `checks[${index}].plan`);
      return checkUnder(resolve(one.policy), one);
    });
    if (byKey(checks).size > 1 && checks.some(({ maxWaitMs }) => maxWaitMs))
      throw new WeirError(400, "checks: maxWaitMs above 0 needs every check to have the same key");
    requireOneDefinitionEach(checks);
    return checks;
  }

  const peek = async (key: string, checks: Check[]) =>
    (await ask(backend, key, { op: "check", checks, peek: true })).decisions;

  return {
    check: (request, timedOut) => decideOne(request, { timedOut }),

    async checkAll({ checks: asked, parallel }, timedOut) {
      const { checks, byCheck } = await decideAndReport(() => toChecks(asked), { parallel, timedOut });
      // Keys that a refusal spared are only looked at, so that there is still a decision for each check.
      const unasked = byKey(checks.filter((check) => !byCheck.has(check)));
      await Promise.all(
        Array.from(unasked, async ([key, group]) => note(byCheck, group, await peek(key, group))),
      );
      return join(checks.map((check) => toDecision(check, byCheck.get(check) as BucketDecision)));
    },

    async acquire(request, signal) {
      signal?.throwIfAborted();
      return decideOne(request, { hold: { signal } });
    },

    async peek(request) {
      const check = toCheck(request);
      return toDecision(check, (await peek(check.key, [check]))[0] as BucketDecision);
    },

    async settle(request) {
      const { key, id, cost, unlessRepeated } = request;
      const command = { op: "settle", ...toBucket(request), id, cost, unlessRepeated } as const;
      const { settled, remaining } = await ask(backend, key, command);
      return { settled, remaining };
    },

    async charge(request) {
      const { key, id, cost } = request;
      const bucket = toBucket(request);
      return toDecision({ ...bucket, key }, await ask(backend, key, { op: "charge", ...bucket, id, cost }));
    },

    async release({ key, id, ...request }) {
      const command = { op: "endSlot", ...toBucket(request), id } as const;
      const { wasHeld, remaining } = await tryTwice(parts.host, () => ask(backend, key, command));
      return { released: wasHeld, remaining };
    },

    async renew({ key, id, ...request }) {
      const { wasHeld, remaining } = await ask(backend, key, { op: "renewSlot", ...toBucket(request), id });
      return { renewed: wasHeld, remaining };
    },

    async pause({ policy, key, duration: durationMs }) {
      const bucket = toBucket({ policy });
      requireMayChange(bucket, "pause it");
      const { endsAtMs } = await ask(backend, key, { op: "pause", ...bucket, durationMs });
      return { endsAtMs };
    },

    async setRate({ policy, key, rate: partial, ifAbsent, reset, duration: durationMs }) {
      const bucket = toBucket({ policy });
      requireMayChange(bucket, "set a rate for it");
      const command = { op: "setRate", ...bucket, partial, ifAbsent, reset, durationMs } as const;
      const { applied, rate, warning } = await change(backend, key, command);
      return { applied, rate: rate && stateRate(rate), ...(warning && { warning }) };
    },

    async getRate(request) {
      const { rate } = await ask(backend, request.key, { op: "getRate", ...toBucket(request) });
      return { rate: rate && stateRate(rate) };
    },
  };
}

/** A name means one bucket, which cannot keep two rates. */
function requireOneDefinitionEach(checks: Check[]): void {
  const definitionOf = ({
    key: _key,
    cost: _cost,
    maxWaitMs: _wait,
    client: _client,
    id: _id,
    ...stated
  }: Check) => JSON.stringify(stated);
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

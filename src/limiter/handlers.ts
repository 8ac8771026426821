import type * as v from "valibot";
import type { PolicyTable } from "../config/policy.ts";
import { stateRate } from "../config/rate.ts";
import type { BucketRef, Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Decision } from "../operations/answers.ts";
import type { Operations } from "../operations/interfaces.ts";
import type { checkRequest } from "../operations/requests.ts";
import type { Handlers } from "../operations/serve.ts";
import { bucketUnder, checkUnder } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { type DecideOptions, decide } from "./decide.ts";
import { join, toDecision } from "./decision.ts";
import { change } from "./directory.ts";
import { byKey, Grants } from "./grants.ts";
import { requireListedPlan, resolvePolicy } from "./named-policy.ts";
import { tryTwice } from "./slot-keeper.ts";

export interface LimiterParts extends Context {
  policies: PolicyTable;
  /** Whether `setRate` and `pause` may override a configured policy. */
  isAdmin: boolean;
  /** Hears the decisions of each check that could spend. */
  onDecided?: (decisions: Decision[]) => void;
}

type CheckRequest = v.InferOutput<typeof checkRequest>;
type BucketRequest = Pick<CheckRequest, "policy" | "key" | "client" | "plan" | "anchor">;

/** The operations of the API token, over any backend. Only a limiter whose policies can change needs `decideInForce`. */
export function limiterHandlers(
  parts: LimiterParts,
  decideInForce = (checksNow: () => Check[], options: DecideOptions) => decide(parts, checksNow(), options),
): Handlers<keyof Operations> {
  const { backend, policies, isAdmin, onDecided } = parts;

  function toCheck(request: CheckRequest): Check {
    if (request.plan) requireListedPlan(request.plan, policies, [request.policy]);
    return checkUnder(resolvePolicy(policies, request.policy), request);
  }

  function toChecks(requests: CheckRequest[]): Check[] {
    const named = requests.map(({ policy }) => policy);
    const checks = requests.map((one, index) => {
      requireListedPlan(one.plan, policies, named, `checks[${index}].plan`);
      return checkUnder(resolvePolicy(policies, one.policy), one);
    });
    if (byKey(checks).length > 1 && checks.some(({ maxWaitMs }) => maxWaitMs))
      throw new WeirError(400, "checks: maxWaitMs above 0 needs every check to have the same key");
    requireOneDefinitionEach(checks);
    return checks;
  }

  function toBucket(request: BucketRequest): BucketRef {
    requireListedPlan(request.plan, policies, [request.policy]);
    return bucketUnder(resolvePolicy(policies, request.policy), request);
  }

  function requireMayChange({ policy }: BucketRef, change: string): void {
    if (!isAdmin && policies.find(policy))
      throw new WeirError(403, `policy: "${policy}" is configured, so only an admin may ${change}`);
  }

  async function decideOne(request: CheckRequest, options: DecideOptions): Promise<Decision> {
    const { decisions } = await decideInForce(() => [toCheck(request)], options);
    onDecided?.(decisions);
    return decisions[0] as Decision;
  }

  return {
    check: (request, timedOut) => decideOne(request, { timedOut }),

    async checkAll({ checks, parallel }, timedOut) {
      const grants = await decideInForce(() => toChecks(checks), { parallel, timedOut });
      onDecided?.(grants.decisions);
      // The keys that a refusal spared are peeked at, so that there is still a decision for each check.
      if (!grants.isGranted) await grants.peek();
      return join(grants.checks.map((check) => toDecision(check, grants.of(check))));
    },

    async acquire(request, signal) {
      signal?.throwIfAborted();
      return decideOne(request, { hold: { signal } });
    },

    peek: async (request) => (await new Grants(parts, [toCheck(request)]).peek()).decisions[0] as Decision,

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

    async release(request) {
      const { key, id } = request;
      const command = { op: "endSlot", ...toBucket(request), id } as const;
      const { wasHeld, remaining } = await tryTwice(parts.host, () => ask(backend, key, command));
      return { released: wasHeld, remaining };
    },

    async renew(request) {
      const { key, id } = request;
      const { wasHeld, remaining } = await ask(backend, key, { op: "renewSlot", ...toBucket(request), id });
      return { renewed: wasHeld, remaining };
    },

    async pause({ policy, key, duration: durationMs }) {
      const bucket = toBucket({ policy, key });
      requireMayChange(bucket, "pause it");
      const { endsAtMs } = await ask(backend, key, { op: "pause", ...bucket, durationMs });
      return { endsAtMs };
    },

    async setRate({ policy, key, rate: partial, ifAbsent, reset, duration: durationMs }) {
      const bucket = toBucket({ policy, key });
      requireMayChange(bucket, "set a rate for it");
      const command = { op: "setRate", ...bucket, partial, ifAbsent, reset, durationMs } as const;
      const { applied, rate, warning } = await change(backend, key, command);
      return { applied, rate: rate && stateRate(rate), ...(warning && { warning }) };
    },

    async getRate(request) {
      const { rate } = await ask(backend, request.key, { op: "getRate", ...toBucket(request) });
      return { rate: rate && stateRate(rate) };
    },

    usage: async (request) => ask(backend, request.key, { op: "usage", ...toBucket(request) }),
  };
}

/** A name means one bucket, which cannot keep two rates. */
function requireOneDefinitionEach(checks: Check[]): void {
  const definitionOf = (check: Check) =>
    JSON.stringify({ ...check, cost: 0, maxWaitMs: 0, client: "", id: "" });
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

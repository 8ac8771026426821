import type { PolicyTable } from "../config/policy.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import type { Policy } from "../rules/policy.ts";

/** The policy that a request names or states. */
export function resolvePolicy(policies: PolicyTable, named: string | Policy): Policy {
  if (typeof named === "string") {
    // With no rate to count by, there is nothing to fall back on.
    return policies.find(named) ?? { name: named, shadow: false, onError: "deny" };
  }
  if (policies.find(named.name))
    throw new WeirError(400, `policy.name: "${named.name}" is a configured policy; pass just its name`);
  return named;
}

/** A policy that does not list a plan uses its own rate, so only this catches a plan that is misspelt. */
export function requireListedPlan(
  plan: string | null | undefined,
  policies: PolicyTable,
  inline: (string | Policy)[] = [],
  field = "plan",
): void {
  if (!plan) return;
  const rates = [...policies.all, ...inline].flatMap((one) =>
    typeof one === "string" ? [] : (one.plans ?? []),
  );
  if (rates.some((rate) => rate.plan === plan)) return;
  const listed = [...new Set(rates.map((rate) => show(rate.plan)))].join(", ") || "there are none";
  throw new WeirError(400, `${field}: expected a plan that a policy lists (${listed}), got ${show(plan)}`);
}

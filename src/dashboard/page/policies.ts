import type { Config, StatedRate } from "./answers.ts";

/** A configured policy as it stands now, with any change to it. A policy that callers state themselves has none. */
export function policyInForce({ policies, changes }: Config, name: string) {
  const policy = policies.find((one) => one.name === name);
  const change = changes.find((one) => one.policy === name);
  if (!policy || !change?.rate) return policy;
  return { ...policy, rate: change.rate, plans: change.plans, shadow: change.shadow ?? policy.shadow };
}

export const isShadow = (config: Config, name: string) => policyInForce(config, name)?.shadow ?? false;

/** Says where a block under `policy`, or under every policy, refuses nobody. */
export function warningOfShadow(config: Config, policy?: string | null): string | undefined {
  const covered = policy ? [policy] : config.policies.map(({ name }) => name);
  const names = covered.filter((name) => isShadow(config, name));
  if (names.length === 0) return undefined;
  return `It is not refused under ${names.join(" or ")}, as shadow mode refuses nobody.`;
}

/** For a list of choices, where no tag can be shown. */
export const labelOf = (config: Config, name: string) => (isShadow(config, name) ? `${name} (shadow)` : name);

export function rateUnder(config: Config, name: string, plan?: string): StatedRate | undefined {
  const policy = policyInForce(config, name);
  return (plan && policy?.plans?.[plan]) || policy?.rate;
}

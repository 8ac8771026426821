import { type Config, withPolicy } from "../config/config.ts";
import { type PolicyFields, restatePolicy, type StatedChange } from "../config/policy-change.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import type { PolicyChange } from "./protocol.ts";

/** What became of a change under one Worker's configuration. A deploy can leave a change with nothing that it fits. */
type LaidChange = PolicyChange & ({ changed: RatedPolicy; fields: PolicyFields } | { fault: string });

export interface ChangedConfig {
  config: Config;
  changes: LaidChange[];
}

/** The configuration with every change that fits it. */
export function layChanges(configured: Config, changes: PolicyChange[]): ChangedConfig {
  let config = configured;
  const laid = changes.map((one): LaidChange => {
    try {
      const { changed, fields, ...outcome } = layChange(config, one.policy, one.change);
      config = outcome.config;
      return { ...one, policy: changed.name, changed, fields };
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      return { ...one, fault: error.message };
    }
  });
  return { config, changes: laid };
}

/** Throws a 400 for whatever a deploy of the same policy would be refused for. */
export function layChange(before: Config, name: string, change: StatedChange) {
  const policy = requireConfigured(before, name);
  const fields = restatePolicy(policy, before.statedPolicies[policy.name], change);
  const config = withPolicy(before, policy.name, fields);
  return { config, fields, changed: requireConfigured(config, name) };
}

export function requireConfigured({ policies }: Config, name: string): RatedPolicy {
  const policy = policies.find(name);
  if (policy) return policy;
  const known = policies.all.map((other) => show(other.name)).join(", ") || "there are none";
  throw new WeirError(400, `policy: expected a configured policy (${known}), got ${show(name)}`);
}

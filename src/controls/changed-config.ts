import { type Config, withPolicy } from "../config/config.ts";
import { type PolicyFields, restatePolicy } from "../config/policy-change.ts";
import { WeirError } from "../error.ts";
import { show } from "../invalid.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import type { PolicyChange } from "./protocol.ts";
import { stagesOf } from "./stages.ts";

/** What became of a change under one Worker's configuration. A deploy can leave a change with nothing that it fits. */
type Outcome = { config: Config; changed: RatedPolicy; fields: PolicyFields } | { fault: string };

/** A policy's whole change, with all of its stages. */
export type LaidChange = PolicyChange & Outcome & { stages: PolicyChange[] };

export interface ChangedConfig {
  config: Config;
  changes: LaidChange[];
}

/** The configuration with every change that fits it. */
export function layChanges(configured: Config, changes: PolicyChange[]): ChangedConfig {
  let config = configured;
  const laid = changes.flatMap((one): LaidChange[] => {
    const stages = stagesOf(changes, one.policy);
    if (one !== stages[0]) return [];
    const outcome = layChange(config, one);
    if ("fault" in outcome) return [{ ...one, ...outcome, stages }];
    config = outcome.config;
    return [{ ...one, ...outcome, stages, policy: outcome.changed.name }];
  });
  return { config, changes: laid };
}

/** The fault is whatever a deploy of the same policy would be refused for. */
export function layChange(before: Config, { policy: name, change }: PolicyChange): Outcome {
  try {
    const policy = requireConfigured(before, name);
    const fields = restatePolicy(policy, before.statedPolicies[policy.name], change);
    const config = withPolicy(before, policy.name, fields);
    return { config, fields, changed: requireConfigured(config, name) };
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    return { fault: error.message };
  }
}

export function requireConfigured({ policies }: Config, name: string): RatedPolicy {
  const policy = policies.find(name);
  if (policy) return policy;
  const known = policies.all.map((other) => show(other.name)).join(", ") || "there are none";
  throw new WeirError(400, `policy: expected a configured policy (${known}), got ${show(name)}`);
}

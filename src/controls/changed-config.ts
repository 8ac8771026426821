import { type Config, withPolicy } from "../config/config.ts";
import { restatePolicy } from "../config/policy-change.ts";
import { statePlans, stateRate } from "../config/rate.ts";
import { toFailure } from "../error.ts";
import type { ChangesAnswer } from "../operations/set-policy.ts";
import type { PolicyChange } from "./protocol.ts";
import { changesTo, stateEnds } from "./stages.ts";

/** A configuration with every change that fits it, and the changes as answers show them. */
export type ChangedConfig = { config: Config } & ChangesAnswer;

/** A deploy can leave a change with nothing that it fits. Its fault is whatever a deploy of it would be refused for. */
export function layChanges(configured: Config, all: PolicyChange[]): ChangedConfig {
  let config = configured;
  const current = all.filter((one) => one === changesTo(all, one.policy)[0]);
  const changes = current.map(({ policy, change }) => {
    const stated = { policy, change, ...stateEnds(changesTo(all, policy)) };
    try {
      const before = config.policies.require(policy, "policy");
      const fields = restatePolicy(before, config.policies.stated.get(before.name), change);
      config = withPolicy(config, before.name, fields);
      const { name, rate, plans, shadow } = config.policies.require(policy, "policy");
      const toml = tomlLine([name, fields]);
      return { ...stated, policy: name, rate: stateRate(rate), plans: statePlans(plans), shadow, toml };
    } catch (error) {
      return { ...stated, fault: toFailure(error).error.detail };
    }
  });
  return { config, changes };
}

/** TOML libraries write a table over several lines, and a line is easier to put in the place of another. */
function tomlLine([name, value]: [string, unknown]): string {
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  if (typeof value !== "object") return `${key} = ${JSON.stringify(value)}`;
  const given = Object.entries(value as object).filter(([, field]) => field !== undefined && field !== null);
  return `${key} = { ${given.map(tomlLine).join(", ")} }`;
}

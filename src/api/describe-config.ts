import type { Config } from "../config/config.ts";
import { formatDuration } from "../config/duration.ts";
import { statePlans, stateRate } from "../config/rate.ts";
import type { ChangedConfig } from "../controls/changed-config.ts";
import type { GetConfigAnswer } from "../operations/get-config.ts";

export function describeConfig(
  { policies, statedRules, settings }: Config,
  { changes }: ChangedConfig,
  role: GetConfigAnswer["role"],
): GetConfigAnswer {
  return {
    policies: policies.all.map(
      ({ name, rate, plans, blockForMs, leaseMs, overdraft, historyMs, shadow, onError }) => ({
        name,
        rate: stateRate(rate),
        plans: statePlans(plans),
        blockFor: blockForMs ? formatDuration(blockForMs) : undefined,
        lease: leaseMs ? formatDuration(leaseMs) : undefined,
        overdraft,
        history: historyMs ? formatDuration(historyMs) : undefined,
        shadow,
        onError,
      }),
    ),
    changes,
    rules: statedRules,
    ...settings.statedLists,
    role,
  };
}

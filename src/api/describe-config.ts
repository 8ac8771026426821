import type { Config } from "../config/config.ts";
import { formatDuration } from "../config/duration.ts";
import { stateOrigin } from "../config/origin.ts";
import { statePlans, stateRate } from "../config/rate.ts";
import type { ChangedConfig } from "../controls/changed-config.ts";
import type { GetConfigAnswer } from "../operations/get-config.ts";
import { goesByHost } from "../rules/origins.ts";

export function describeConfig(
  { origins, policies, statedRules, settings }: Config,
  { changes }: ChangedConfig,
  role: GetConfigAnswer["role"],
): GetConfigAnswer {
  // Whoever knows an origin's own name may be able to walk around Weir, so a reader is not told it.
  const stated = origins.map(stateOrigin).map((one) => (role === "admin" ? one : { ...one, url: undefined }));
  return {
    origins: goesByHost(origins) ? stated : undefined,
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

import type { Config } from "../config/config.ts";
import { formatDuration } from "../config/duration.ts";
import { stateRate } from "../config/rate.ts";
import type { GetConfigAnswer } from "../operations/get-config.ts";

export function describeConfig({ policies, statedRules }: Config): GetConfigAnswer {
  return {
    policies: policies.all.map(({ name, rate, blockForMs, shadow, onError }) => ({
      name,
      rate: stateRate(rate),
      blockFor: blockForMs ? formatDuration(blockForMs) : undefined,
      shadow,
      onError,
    })),
    rules: statedRules,
  };
}

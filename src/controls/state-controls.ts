import { stateRate } from "../config/rate.ts";
import type { BrakeAnswer } from "../operations/monitor.ts";
import type { ChangesAnswer } from "../operations/set-policy.ts";
import type { ChangedConfig } from "./changed-config.ts";
import type { Controls } from "./protocol.ts";

/* The controls as answers show them. */

export const stateBrake = ({ brake }: Controls): BrakeAnswer["brake"] =>
  brake && { rate: stateRate(brake.rate), endsAtMs: brake.endsAtMs };

export function stateChanges({ changes }: ChangedConfig): ChangesAnswer["changes"] {
  return changes.map(({ policy, change, endsAtMs, ...outcome }) => {
    if ("fault" in outcome) return { policy, change, endsAtMs, fault: outcome.fault };
    const { rate, shadow } = outcome.changed;
    return {
      policy,
      change,
      endsAtMs,
      rate: stateRate(rate),
      shadow,
      toml: tomlLine([policy, outcome.fields]),
    };
  });
}

/** TOML libraries write a table over several lines, and a line is easier to put in the place of another. */
function tomlLine([name, value]: [string, unknown]): string {
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  if (typeof value !== "object") return `${key} = ${JSON.stringify(value)}`;
  const given = Object.entries(value as object).filter(([, field]) => field !== undefined && field !== null);
  return `${key} = { ${given.map(tomlLine).join(", ")} }`;
}

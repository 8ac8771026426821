import { statePlans, stateRate } from "../config/rate.ts";
import type { BrakeAnswer } from "../operations/monitor.ts";
import type { ChangesAnswer } from "../operations/set-policy.ts";
import type { ChangedConfig } from "./changed-config.ts";
import type { Controls, PolicyChange } from "./protocol.ts";

/* The controls as answers show them. */

export const stateBrake = ({ brake }: Controls): BrakeAnswer["brake"] =>
  brake && { rate: stateRate(brake.rate), endsAtMs: brake.endsAtMs };

export function stateChanges({ changes }: ChangedConfig): ChangesAnswer["changes"] {
  return changes.map(({ policy, change, stages, ...outcome }) => {
    const stated = { policy, change, ...stateEnds(stages) };
    if ("fault" in outcome) return { ...stated, fault: outcome.fault };
    const { rate, plans, shadow } = outcome.changed;
    const toml = tomlLine([policy, outcome.fields]);
    return { ...stated, rate: stateRate(rate), plans: statePlans(plans), shadow, toml };
  });
}

function stateEnds(stages: PolicyChange[]) {
  const ends = stages.map(({ change, endsAtMs }, index) => ({
    fields: Object.keys(change).filter((field) => !(field in (stages[index + 1]?.change ?? {}))),
    endsAtMs,
  }));
  const endsAtMs = ends.pop()?.endsAtMs ?? null;
  return { endsAtMs, ...(ends.length > 0 && { endsSooner: ends }) };
}

/** TOML libraries write a table over several lines, and a line is easier to put in the place of another. */
function tomlLine([name, value]: [string, unknown]): string {
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  if (typeof value !== "object") return `${key} = ${JSON.stringify(value)}`;
  const given = Object.entries(value as object).filter(([, field]) => field !== undefined && field !== null);
  return `${key} = { ${given.map(tomlLine).join(", ")} }`;
}

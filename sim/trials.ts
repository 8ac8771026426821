import { parseConfig } from "../src/config/config.ts";
import type { PolicyInput } from "../src/config/policy.ts";
import type { History, Policy } from "./history.ts";
import type { Random } from "./random.ts";
import type { Scenario } from "./scenario.ts";
import { World } from "./world/world.ts";

/** What became of one kind of client, in a world of its own. */
export interface Outcome {
  history: History;
  /** What the clients noted beside the history. */
  notes?: object;
  /** Each begins with the key, and has a timeline. */
  failures: string[];
  counts: Record<string, number>;
}

export type Trial = (scenario: Scenario, random: Random) => Promise<Outcome>;

/** A world with the scenario's troubles and other policies, which its deploys leave as they are. */
export function worldWith(
  stated: Record<string, PolicyInput>,
  scenario: Scenario,
  random: Random,
  policies: Record<string, Policy> = {},
): World {
  const config = parseConfig({}, { policies: stated });
  return new World({ ...scenario, policies, versions: scenario.versions.map(() => config) }, random);
}

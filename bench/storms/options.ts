import { parseArgs } from "node:util";
import type { Storm } from "../../sim/stage/storms.ts";
import { choose, count } from "../command-line.ts";
import { ALL_STORMS, type StormName } from "./run.ts";

const STORM_NAMES = Object.keys(ALL_STORMS) as StormName[];
const CONTENDER_NAMES = ["weir", "nginx", "haproxy", "nothing"] as const;

export const USAGE = `Usage: npm run bench:storms -- [options]

  --only a,b         any of ${STORM_NAMES.join(", ")} (default: all)
  --contenders a,b   any of ${CONTENDER_NAMES.join(", ")} (default: all but nothing)
  --against COMMIT   also run that commit's Weir, with its own wrangler.toml; "release" is the released commit
  --django           play before Django's admin and not the model origin, less the storms that slow the origin
  --seed N           the first round's seed (default: 1)
  --rounds N         how often to play each storm, each time with the next seed (default: 1)

A storm takes 66 s. It exits with 1 if Weir misses a target.

One storm: npm run bench:storms -- --only surge --contenders weir`;

export function readOptions() {
  const { values } = parseArgs({
    options: {
      only: { type: "string", multiple: true },
      contenders: { type: "string", multiple: true, default: ["weir", "nginx", "haproxy"] },
      against: { type: "string" },
      django: { type: "boolean", default: false },
      seed: { type: "string", default: "1" },
      rounds: { type: "string", default: "1" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  if (values.against === "") throw new Error('--against: expected a commit or "release"');
  const playable = STORM_NAMES.filter((name) => !(values.django && (ALL_STORMS[name] as Storm).slowdown));
  const firstSeed = count("seed", values.seed);
  return {
    storms: choose("only", values.only ?? playable, playable),
    contenders: choose("contenders", values.contenders, CONTENDER_NAMES),
    against: values.against,
    isBeforeDjango: values.django,
    seeds: Array.from({ length: count("rounds", values.rounds) }, (_, round) => firstSeed + round),
  };
}

import { parseArgs } from "node:util";
import { choose, count } from "./command-line.ts";
import { MECHANISMS, type Mechanism } from "./mechanisms.ts";

export interface Options {
  parts: string[];
  rounds: number;
  seconds: number;
  without: Mechanism[];
  hasCeilings: boolean;
  /** The commit to compare with, as it was typed. */
  against?: string;
  isHeadToHead: boolean;
}

export const usageOf = (parts: string[]) => `Usage: npm run bench -- [options]

  --only a,b         any of ${parts.join(", ")} (default: all)
  --rounds N         rounds for each contender (default: 8)
  --seconds N        the length of a round (default: 1)
  --without a,b      also run Weir with each of these left out: ${MECHANISMS.join(", ")}
                     (in hot, quota, flood, single and warm)
  --no-ceilings      leave out the Workers with no limiter, and the targets against them
  --against COMMIT   also run that commit's Weir, and compare today's with it; "release" is the released commit
  --head-to-head     with --against, time only those two, and leave out targets, costs and the untimed parts

It exits with 1 if a target is missed.

A quick look at one row:   npm run bench -- --only hot --rounds 3 --no-ceilings
Today against the release: npm run bench -- --against release --head-to-head --rounds 20`;

/** `timedParts` are those of the parts that can be compared with another commit. */
export function readOptions(parts: string[], timedParts: string[]): Options {
  const { values } = parseArgs({
    options: {
      only: { type: "string", multiple: true },
      rounds: { type: "string", default: "8" },
      seconds: { type: "string", default: "1" },
      without: { type: "string", multiple: true, default: [] },
      "no-ceilings": { type: "boolean", default: false },
      against: { type: "string" },
      "head-to-head": { type: "boolean", default: false },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(usageOf(parts));
    process.exit();
  }
  const { against, "head-to-head": isHeadToHead } = values;
  if (against === "") throw new Error('--against: expected a commit or "release"');
  if (isHeadToHead && !against) throw new Error("--head-to-head needs --against");
  if (isHeadToHead && values.without.length > 0)
    throw new Error("--head-to-head runs only two contenders, so it cannot go with --without");
  const usualParts = isHeadToHead ? timedParts : parts;
  return {
    parts: choose("only", values.only ?? usualParts, parts),
    rounds: count("rounds", values.rounds),
    seconds: count("seconds", values.seconds),
    without: choose("without", values.without, MECHANISMS),
    hasCeilings: !values["no-ceilings"],
    against,
    isHeadToHead,
  };
}

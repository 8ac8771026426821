import type { Score } from "../../sim/stage/score.ts";
import { format, median, table, withSpread } from "../figures.ts";
import type { Contender } from "./contenders.ts";
import { ALL_STORMS, type Outcome, type StormName } from "./run.ts";

interface Column {
  heading: string;
  shareOf(score: Score): number;
  /** The least share that Weir must reach in each storm. */
  targets: Partial<Record<StormName, number>>;
}

const inEveryStorm = (share: number) => ({
  surge: share,
  broken: share,
  crawler: share,
  "shared-cookie": share,
  slowdown: share,
});

const COLUMNS: Column[] = [
  { heading: "Regulars, settled", shareOf: ({ regulars }) => regulars.settled, targets: inEveryStorm(0.95) },
  { heading: "Regulars, whole storm", shareOf: ({ regulars }) => regulars.whole, targets: inEveryStorm(0.8) },
  { heading: "Later pages", shareOf: ({ laterPages }) => laterPages.settled, targets: { surge: 0.9 } },
  { heading: "Capacity used", shareOf: ({ capacityUsed }) => capacityUsed.settled, targets: { surge: 0.6 } },
  {
    heading: "Newcomers in within 15 s",
    shareOf: ({ promptNewcomers }) => promptNewcomers,
    targets: { crawler: 0.85, "shared-cookie": 0.85, "no-queue": 0.9 },
  },
  { heading: "Served 8 s after", shareOf: ({ servedAfter }) => servedAfter, targets: inEveryStorm(1) },
];
const CALM_HEADING = "Turned away in the calm";

/** Rounded down, so that no figure seems to meet a target that it misses. */
const percent = (share: number) => `${Math.floor(share * 100 + 1e-9)}%`;

/** One row for each storm and contender. With several rounds, a cell has the median and then the worst. */
export function stormsTable(outcomes: Outcome[], storms: StormName[], contenders: Contender[]): string {
  const rows = storms.flatMap((storm) =>
    contenders.map((contender, index) => {
      const scores = outcomes
        .filter((outcome) => outcome.storm === storm && outcome.contender === contender)
        .map(({ score }) => score);
      return [
        index === 0 ? ALL_STORMS[storm].title : "",
        contender.label,
        ...COLUMNS.map((column) => cellOf(storm, column, scores)),
        `${Math.max(...scores.map(({ turnedAway }) => turnedAway.calm))}`,
      ];
    }),
  );
  return table(["Storm", "Before the origin", ...COLUMNS.map(({ heading }) => heading), CALM_HEADING], rows);
}

function cellOf(storm: StormName, { heading, shareOf }: Column, scores: Score[]): string {
  const shares = scores.map(shareOf).filter(Number.isFinite);
  // An origin with no queue has no capacity to speak of.
  if (shares.length === 0 || (storm === "no-queue" && heading === "Capacity used")) return "";
  const [usual, worst] = [percent(median(shares)), percent(Math.min(...shares))];
  return usual === worst ? usual : `${usual} (${worst})`;
}

/** Every round must meet every target. A share that could not be measured is `NaN`, and misses. */
export function missesOf({ storm, seed, score }: Outcome): string[] {
  const misses = COLUMNS.flatMap(({ heading, shareOf, targets: { [storm]: target } }) =>
    target === undefined || shareOf(score) >= target
      ? []
      : `${heading}: ${percent(shareOf(score))}, and should be at least ${percent(target)}`,
  );
  if (score.turnedAway.calm > 0) misses.push(`${CALM_HEADING}: ${score.turnedAway.calm}, and should be 0`);
  return misses.map((miss) => `${storm}, seed ${seed}; ${miss}`);
}

/** What a reader needs in order to trust the table. */
export function conditionsOf(outcomes: Outcome[]): string {
  const capacities = outcomes.map(({ capacityPerSecond }) => capacityPerSecond);
  const capacity = new Set(capacities).size > 1 ? withSpread(capacities) : format(median(capacities));
  const worstOf = (figure: "lagMs" | "slowestFileMs") =>
    format(Math.max(...outcomes.map((outcome) => outcome[figure])), 2);
  const failures = outcomes.flatMap(({ storm, contender, seed, failures }) =>
    [...failures].map(
      ([failure, count]) => `- ${contender.label}, ${storm}, seed ${seed}: ${count} × ${failure}`,
    ),
  );
  return [
    `- The origin's capacity, in pages a second: ${capacity}`,
    `- The load generator's longest stall was ${worstOf("lagMs")} ms, and the slowest file took ${worstOf("slowestFileMs")} ms`,
    ...failures,
  ].join("\n");
}

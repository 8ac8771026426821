import type { Entrant } from "./arena.ts";
import { type Bills, dollarsPerMillion } from "./bills.ts";
import type { Contender } from "./contenders.ts";
import { cpuOf, latencyOf, median, ratiosOf, speedOf, withSpread } from "./figures.ts";
import type { Speeds } from "./speed.ts";
import type { Result } from "./targets.ts";

const RATIOS = {
  speed: { name: "speed", figureOf: speedOf, side: "at least" },
  latency: { name: "median latency", figureOf: latencyOf, side: "at most" },
  cpu: { name: "CPU for a request", figureOf: cpuOf, side: "at most" },
} as const;
const COUNTS = { calls: "object calls per check", rows: "rows written per check" };
const NO_BILL = { calls: NaN, rows: NaN };

const isRatio = (figure: string): figure is keyof typeof RATIOS => figure in RATIOS;

export function countResults(entrants: Entrant[], { perCheck }: Bills): Result[] {
  const billOf = (entrant: Entrant) => perCheck.get(entrant) ?? NO_BILL;
  return targetsAmong(entrants).flatMap(({ figure, bound, subject, baseline }): Result[] => {
    if (isRatio(figure)) return [];
    const [name, value] =
      figure === "dollars"
        ? [
            `cost against ${baseline.contender.label}`,
            dollarsPerMillion(billOf(subject)) / dollarsPerMillion(billOf(baseline)),
          ]
        : [COUNTS[figure], billOf(subject)[figure]];
    return [
      {
        work: subject.workload.title,
        figure: `${subject.contender.label}: ${name}`,
        value,
        target: bound === undefined ? undefined : { side: "at most", bound },
      },
    ];
  });
}

export function ratioResults(entrants: Entrant[], { rounds }: Speeds): Result[] {
  return targetsAmong(entrants).flatMap(({ figure, bound, subject, baseline }): Result[] => {
    if (!isRatio(figure)) return [];
    const { name, figureOf, side } = RATIOS[figure];
    const ratios = ratiosOf(figureOf, rounds.get(subject) ?? [], rounds.get(baseline) ?? []);
    return [
      {
        work: subject.workload.title,
        figure: `${subject.contender.label}: ${name} against ${baseline.contender.label}`,
        value: median(ratios),
        shown: ratios.length > 1 ? withSpread(ratios) : undefined,
        target: bound === undefined ? undefined : { side, bound },
      },
    ];
  });
}

/** The targets whose contenders ran, which leaves out those against a ceiling under `--no-ceilings`. */
function targetsAmong(entrants: Entrant[]) {
  return [...new Set(entrants.map(({ workload }) => workload))].flatMap((workload) => {
    const entrantOf = (wanted: Contender) =>
      entrants.find((entrant) => entrant.workload === workload && entrant.contender === wanted);
    return workload.targets.flatMap((target) => {
      const subject = entrantOf(target.subject ?? workload.contenders[0]);
      const baseline = entrantOf(target.baseline ?? workload.contenders[1]);
      return subject && baseline ? [{ ...target, subject, baseline }] : [];
    });
  });
}

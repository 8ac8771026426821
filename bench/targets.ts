import { format, section } from "./figures.ts";

/** What a part of the benchmark found. */
export interface Findings {
  /** Markdown, for the report. */
  section: string;
  isMet: boolean;
  /** The targets that were missed. Without this, the part's name stands for them. */
  misses?: string[];
}

/** A figure beside its target. */
export interface Result {
  work: string;
  figure: string;
  value: number;
  /** How to show the value, if it is more than one number. */
  shown?: string;
  /** A figure with no target is only reported. */
  target?: { side: "at least" | "at most" | "exactly"; bound: number };
}

/** A figure that could not be measured is `NaN`, and misses any target. */
function isMet({ value, target }: Result): boolean {
  if (!target) return true;
  if (target.side === "exactly") return value === target.bound;
  return target.side === "at least" ? value >= target.bound : value <= target.bound;
}

export function judge(heading: string, results: Result[], note = ""): Required<Findings> {
  const targetOf = ({ target }: Result) => (target ? `${target.side} ${format(target.bound, 6)}` : "");
  const shownOf = ({ shown, value }: Result) => shown ?? format(value, Number.isInteger(value) ? 21 : 3);
  const rows = results.map((result) => {
    const verdict = isMet(result) ? "yes" : "**no**";
    return [result.work, result.figure, targetOf(result), shownOf(result), result.target ? verdict : ""];
  });
  const misses = results
    .filter((result) => !isMet(result))
    .map((miss) => `${miss.work}; ${miss.figure}: ${shownOf(miss)}, and should be ${targetOf(miss)}`);
  return {
    section: section(heading, ["Work", "Figure", "Target", "Measured", "Met"], rows, note),
    isMet: misses.length === 0,
    misses,
  };
}

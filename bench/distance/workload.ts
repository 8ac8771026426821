import type { Result } from "../targets.ts";
import type { Allowance, ContenderName } from "./contenders.ts";
import type { Answer, Counts } from "./deployment.ts";

/** Asks for a page, or for a `part` of it. `isOpening` marks requests at the start, which a target may leave out. */
export type Ask = (client: number, isolate: number, isOpening?: boolean, part?: number) => Promise<void>;

export interface Workload {
  name: string;
  title: string;
  /** What it does, in whole sentences, for the report. */
  method: string;
  allowance: Allowance;
  isolates: number;
  /** Each contender starts this long after the last. Only under a light load do they run side by side. */
  staggerMs: number;
  /** Client 0 asks for more than a quota that does not refill. In other workloads every request has room. */
  isOverLimit?: boolean;
  drive(ask: Ask): Promise<unknown>;
  results(trials: Trials): Omit<Result, "work">[];
}

/** What one contender did with a workload. */
export interface Trial {
  answers: (Answer & { isOpening: boolean })[];
  perRequest: Omit<Counts, "monitor">;
  /** Its grants, less those that an exact limiter would have made. */
  excess: number;
  /** Its grants, less the permits that its object charged. Only Weir is asked, and only over the limit. */
  uncounted: number;
}

export type Trials = Record<ContenderName, Trial>;

export function percentWaited(answers: Answer[]): number {
  return (100 * answers.filter(({ hasWaited }) => hasWaited).length) / answers.length;
}

export function failuresIn(answers: Answer[]): Omit<Result, "work"> {
  const failures = answers.flatMap(({ failure }) => failure ?? []);
  const shown = failures.length > 0 ? `${failures.length} (${[...new Set(failures)].join(", ")})` : undefined;
  return { figure: "errors and degraded decisions", value: failures.length, shown };
}

export const afterOpening = ({ answers }: Trial) => answers.filter(({ isOpening }) => !isOpening);

export const atMost = (bound: number) => ({ side: "at most", bound }) as const;
export const exactly = (bound: number) => ({ side: "exactly", bound }) as const;

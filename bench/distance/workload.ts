import type { Result } from "../targets.ts";
import type { Allowance, ContenderName } from "./contenders.ts";
import type { Answer, Counts } from "./deployment.ts";

/** Sends one request. `isOpening` marks those at the start, which a target may leave out. */
export type Ask = (client: number, isolate: number, isOpening?: boolean) => Promise<void>;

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
  perRequest: Counts;
  /** Its grants, less those that an exact limiter would have made. */
  excess: number;
  /** Its grants, less the permits that its object charged. Only Weir is asked, and only over the limit. */
  uncounted: number;
}

export type Trials = Record<ContenderName, Trial>;

export function percentWaited(answers: Answer[]): number {
  return (100 * answers.filter(({ hasWaited }) => hasWaited).length) / answers.length;
}

export const afterOpening = ({ answers }: Trial) => answers.filter(({ isOpening }) => !isOpening);

export const atMost = (bound: number) => ({ side: "at most", bound }) as const;
export const exactly = (bound: number) => ({ side: "exactly", bound }) as const;

import type { Rate } from "../algorithms/rate.ts";
import type { Failure } from "../error.ts";

/* What a Worker and the monitor say to each other. As with a key's object, a release may only add to it. */

export interface Counts {
  allowed: number;
  refused: number;
  /** How many of the allowed requests only shadow mode let through. */
  wouldRefuse: number;
  degraded: number;
}

export type Ranking = [name: string, count: number][];

/** Traffic over some span. Totals count requests, and policies count their own decisions. */
export interface Summary {
  totals: Counts;
  policies: [policy: string, counts: Counts][];
  refusedKeys: Ranking;
  wouldRefuseKeys: Ranking;
  addresses: Ranking;
  /** How many requests each rule applied to, by its name or else its number. */
  rules?: [rule: string | number, count: number][];
}

/** `null` as an end time means never. */
export interface Ban {
  address: string;
  endsAtMs: number | null;
}

export interface Brake {
  rate: Rate;
  endsAtMs: number | null;
}

export interface Controls {
  /** This number rises with every change. */
  revision: number;
  bans: Ban[];
  brake: Brake | null;
}

export interface Report {
  summary: Summary;
  /** The revision of the controls that the Worker holds. */
  revision: number;
}

export interface ReportReply {
  /** How long to leave before the next report. */
  intervalMs: number;
  /** The controls are sent only if they differ from the revision that the Worker holds. */
  controls?: Controls;
}

export type Point = Pick<Summary, "totals" | "policies"> & { atMs: number };

export interface History {
  summary: Summary;
  stepMs: number;
  series: Point[];
  controls: Controls;
}

export interface MonitorProtocol {
  report(report: Report): Promise<ReportReply>;
  history(durationMs: number): Promise<History>;
  ban(address: string, durationMs: number | null): Promise<Controls | Failure>;
  unban(address: string): Promise<Controls>;
  brake(rate: Rate | null, durationMs: number | null): Promise<Controls>;
}

import type { OverloadSettings } from "../config/overload.ts";

/* What Workers and the monitor say to each other about the origin's load. A release may only add to it. */

/** One call to the origin. */
export interface CallSample {
  /** Requests of one kind usually take about as long as each other. */
  kind: string;
  /** The hashes of its path and its visitor, by which the monitor sees whether trouble is only theirs. */
  path: number;
  visitor: number;
  /** How long before the report it began. Clocks differ, so a report has no dates. */
  ageMs: number;
  /** There is none while the call is under way. */
  durationMs?: number;
  /** The origin shed it, or could not be reached. */
  isFailed?: boolean;
}

/** The requests of one rank, whether or not they were turned away. */
export interface Demand {
  /** A page is one unit of work, and a file is a small part of one. */
  work: number;
  /** A fair sample of that work. */
  samples: [place: number, visitor: number][];
}

/** What one isolate has seen since its last report. */
export interface LoadReport {
  settings: OverloadSettings;
  /** A random number that tells its reports from those of the others. */
  isolate: number;
  /** The time that all its calls spent at the origin. Divided by `spanMs`, this is how many were there. */
  busyMs: number;
  spanMs: number;
  /** How many calls are under way now, and how many of those hang or wait by themselves while others pass them. */
  underWay: number;
  lingering: number;
  /** The work that the origin was sent, and that it finished. */
  sent: number;
  served: number;
  calls: CallSample[];
  demand: Demand[];
}

/** It is in force while the origin is full. */
export interface Cutoff {
  /** Requests whose place is at or behind this are turned away. It is `Infinity` while there is room for all. */
  place: number;
  /** If only one kind of request is in trouble, the others pass. */
  onlyKind?: string;
  /** The hashes of the visitors who ask far more than the others. */
  heavy: number[];
}

export interface LoadNews {
  /** Passes are signed with this. */
  secret: string;
  /** After how long a call is late, for the kinds in the report. An isolate that sees late calls reports at once. */
  lateAfterMs: [kind: string, durationMs: number][];
  cutoff?: Cutoff;
}

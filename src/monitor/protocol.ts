import type { ByOrigin } from "../by-origin.ts";
import type { AlertSettings } from "../config/alerts.ts";
import type { Controls, ControlsProtocol, News } from "../controls/protocol.ts";
import type { Cause, StatsAnswer } from "../operations/monitor.ts";
import type { LoadReport } from "../overload/protocol.ts";
import type { OverloadStatus } from "../overload/status.ts";
import type { Rank } from "../ranks.ts";
import type { Ranked } from "./top-list.ts";

/* What a Worker and the monitor say to each other. As with a key's object, a release may only add to it. */

/** On a calm day an isolate reports no more often than this. */
export const MIN_INTERVAL_MS = 2000;
/** While the origin is full, or an isolate suspects so, it reports this many times as often. */
export const HURRY = 4;

/** A call to the origin with no answer after this long is late. That alone is no fault. */
export const LATE_MS = 5000;

/**
 * The upper bound of each latency bucket. One more bucket holds the rest. Stored minutes and other releases count by
 * these positions, so they must never change.
 */
export const LATENCY_BOUNDS_MS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

/** `wouldRefuse` is how many of the allowed requests only shadow mode let through. */
export type Counts = StatsAnswer["totals"];

export interface PolicyCounts extends Counts {
  /** How many of the allowed requests were attempts that the origin's answer gave back. */
  givenBack?: number;
}

/** The last two stand for the 502 and the 504 that Weir gives when the origin does not answer. */
export type ResponseClass = "1xx" | "2xx" | "3xx" | "4xx" | "5xx" | "unreachable" | "timeout";
export const ERRORS: ResponseClass[] = ["5xx", "unreachable", "timeout"];

/** Each count is taken when it is known, so one call may be counted in three spans: as it begins, goes late and ends. */
export interface OriginCounts {
  /** The calls that began. */
  requests?: number;
  /** The calls that had no answer after `LATE_MS`, or timed out sooner. */
  late?: number;
  responses: Record<ResponseClass, number>;
  /** How many answers fell into each latency bucket, and how long they took together. */
  latency: { counts: number[]; sumMs: number };
}

/** The requests of each rank that overload control turned away, and those that it would have but for shadow mode. */
export type BusyCounts = Record<"turnedAway" | "wouldTurnAway", Record<Rank, number>>;

/** The traffic of one origin, or of all together. */
export interface OriginTraffic {
  origin?: OriginCounts;
  /** Those that were turned away are among the refused of `totals`, and are in no top list but that of addresses. */
  busy?: BusyCounts;
}

/** Traffic over some span. Totals count requests, and policies count their own decisions. */
export interface Traffic extends OriginTraffic {
  totals: Counts;
  policies: [policy: string, counts: PolicyCounts][];
  /** Each origin's part of `origin` and `busy`. Without this, all of those belong to the origin "*". */
  origins?: ByOrigin<OriginTraffic>;
  /** Requests to Weir's own endpoints whose token opened nothing. */
  wrongTokens?: number;
}

/** Traffic, with the names that stood out in it. */
export interface Summary extends Traffic {
  /** A key is listed once for each cause. */
  refusedKeys: Ranked<string, Cause>[];
  /** This has the refusals of all keys, also of those that do not stand out. */
  causes?: Ranked<Cause>[];
  /** A key is listed once for each policy. */
  wouldRefuseKeys: Ranked<string, string>[];
  addresses: Ranked[];
  /** How many requests each rule applied to, by its name or else its number. */
  rules?: Ranked<string | number>[];
}

/** What it takes to judge the calls to one origin in a report, besides their counts. */
export interface CallNotes {
  /** How many requests were for this origin, whether or not they got there. */
  asked?: number;
  /** How many of the answers came from Cloudflare's cache, and so say nothing of the origin. */
  cached: number;
  /** When the first of the late calls began. */
  lateSinceMs?: number;
  /** When the last of the failed calls began. */
  failedAtMs?: number;
}

/** With `namesOrigins` the site has several, so a message must say which one it is about. */
export type AlertTerms = AlertSettings & { namesOrigins?: boolean };

/** Its notes and loads are split as by-origin.ts explains, and so are the statuses in a `History`. */
export interface Report {
  summary: Summary;
  notes?: CallNotes;
  otherNotes?: ByOrigin<CallNotes>;
  /** The revision of the controls that the Worker holds. */
  revision: number;
  /** The terms on which to judge this traffic. Without them it is only counted. */
  alerts?: AlertTerms;
  /** A Worker with overload control sends these with every call for news. */
  load?: LoadReport;
  loads?: ByOrigin<LoadReport>;
}

export type Point = Traffic & { atMs: number };

/** A condition that holds. */
export type Alert = StatsAnswer["alerts"][number];

export interface History {
  summary: Summary;
  stepMs: number;
  series: Point[];
  alerts: Alert[];
  /** All the traffic there has ever been, if that was asked for. */
  counters?: Traffic;
  controls: Controls;
  /** An origin has one while Workers that have it under overload control are reporting. */
  overload?: OverloadStatus;
  overloads?: ByOrigin<OverloadStatus | undefined>;
}

export interface MonitorProtocol extends ControlsProtocol {
  report(report: Report): Promise<News>;
  history(durationMs: number, options?: { withCounters?: boolean }): Promise<History>;
}

/** Makes one call to the monitor, and rejects if that fails or stalls. */
export type MonitorCall = <Answer>(ask: (monitor: MonitorProtocol) => Promise<Answer>) => Promise<Answer>;

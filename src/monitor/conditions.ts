import type { AlertCondition } from "../config/alerts.ts";
import { endedOf, errorsOf } from "./origin-counts.ts";
import type { CallNotes, OriginTraffic, Traffic } from "./protocol.ts";
import { sumOfRanks } from "./tally.ts";

/*
 * When a condition begins and ends. The first report that contradicts its state raises a doubt. From then on the
 * traffic is judged in samples, each of at least `minRequests` and a quarter of `for`. One sample that agrees with
 * the state ends the doubt. The state changes when all samples have contradicted it for the whole of `for`.
 * With the defaults, and an origin that fails from 0 s to 100 s:
 *
 *       0 s   a report has over 25% errors, which raises a doubt
 *      15 s   the first sample has too, and so have those that end at 30 s and 45 s
 *      60 s   so has the fourth, and the condition begins
 *     100 s   a report has under 12.5% errors, which raises a doubt
 *     160 s   so have four samples, and the condition ends
 *
 * Only traffic is evidence. Visitors leave a site that is down, so silence neither begins a condition nor ends one.
 */

const SAMPLES_PER_CHANGE = 4;
/** A condition ends only well below its threshold, so that a share which hovers there is one alert and not many. */
const RECOVERY_FACTOR = 0.5;

/** Some requests, and how many of them met a condition. */
interface Evidence {
  bad: number;
  total: number;
  /** When the last of those that met it began, if that is known. */
  badAtMs?: number;
}

/** This is stored, so a release may only add to it. */
export interface ConditionState {
  /** It is there while the condition holds. `share` is that of the sample with which it began. */
  alert?: { sinceMs: number; share: number };
  doubt?: { sinceMs: number; sample: Evidence & { startMs: number } };
  /**
   * How long the last bad requests before the doubt took to be known as such. A timeout is old news when it is heard,
   * and so is the end of timeouts, so both ends of the trouble are dated back by this much.
   */
  lagMs?: number;
  /** Since when every report has been well under the threshold. */
  clearSinceMs?: number;
}

interface Terms {
  threshold: number;
  forMs: number;
  minRequests: number;
}

/** What some traffic shows of each condition that it bears on. */
export type Findings = Partial<Record<AlertCondition, Evidence>>;

/** What one report has about one origin. */
export interface OriginReport extends OriginTraffic {
  notes?: CallNotes;
}

export function findingsOnSite({ totals, busy }: Traffic): Findings {
  const total = totals.allowed + totals.refused;
  return {
    degraded: { bad: totals.degraded, total },
    // Those who were turned away have an alert of their own, and one storm should raise only that.
    refused: { bad: totals.refused - sumOfRanks(busy?.turnedAway), total },
  };
}

/** The calls that began before `hungUntilMs` were judged while they waited, so their failure is no news. */
export function findingsOnOrigin(
  { origin, busy, notes }: OriginReport,
  { totals }: Traffic,
  hungUntilMs = -Infinity,
): Findings {
  const errors = origin ? errorsOf(origin) : 0;
  const successes = origin ? endedOf(origin) - errors - (notes?.cached ?? 0) : 0;
  const badAtMs = notes?.failedAtMs;
  const bad = badAtMs !== undefined && badAtMs < hungUntilMs ? 0 : errors;
  return {
    originErrors: { bad, total: bad + successes, badAtMs },
    overloaded: { bad: sumOfRanks(busy?.turnedAway), total: notes?.asked ?? totals.allowed + totals.refused },
  };
}

/** A condition's state after one more report. */
export function judge(
  state: ConditionState,
  evidence: Evidence,
  terms: Terms,
  nowMs: number,
): ConditionState {
  if (evidence.total === 0) return state;
  const next = weigh(state, evidence, terms, nowMs);
  if (!next.alert && !next.doubt) return next;
  const { doubt, lagMs, clearSinceMs = nowMs } = state;
  if (evidence.bad / evidence.total < terms.threshold * RECOVERY_FACTOR)
    return { ...next, lagMs, clearSinceMs };
  return { ...next, lagMs: doubt ? lagMs : Math.max(0, nowMs - (evidence.badAtMs ?? nowMs)) };
}

/** When the change that is in doubt took place. The rest of the time was the wait to be sure. */
export const changedAtMs = ({ doubt, lagMs = 0 }: ConditionState, nowMs: number) =>
  (doubt?.sinceMs ?? nowMs) - lagMs;

function weigh(state: ConditionState, evidence: Evidence, terms: Terms, nowMs: number): ConditionState {
  const { alert, doubt } = state;
  const { threshold, forMs, minRequests } = terms;
  const sinceMs = doubt?.sinceMs ?? nowMs;
  const { startMs, bad, total } = doubt?.sample ?? { startMs: nowMs, bad: 0, total: 0 };
  const sample = { startMs, bad: bad + evidence.bad, total: total + evidence.total };

  const share = sample.bad / sample.total;
  const contradicts = (share: number) => (alert ? share < threshold * RECOVERY_FACTOR : share >= threshold);
  const sampleMs = forMs / SAMPLES_PER_CHANGE;
  const isComplete = sample.total >= minRequests && nowMs - startMs >= sampleMs;
  // A doubt is stored while it lasts, so one that a stray error has raised is dropped before its sample is complete.
  const isFirst = startMs === sinceMs;
  if (!contradicts(share) && (isComplete || isFirst)) return { alert };
  // In thin traffic most of a sample may be old, so it ends only with a report that says the same.
  if (!isComplete || !contradicts(evidence.bad / evidence.total))
    return { alert, doubt: { sinceMs, sample } };

  // The last sample must begin late. Otherwise one burst, and a request an hour later, would pass for an hour's trouble.
  const isLast = startMs - sinceMs >= forMs - sampleMs;
  if (!isLast) return { alert, doubt: { sinceMs, sample: { startMs: nowMs, bad: 0, total: 0 } } };
  return alert ? {} : { alert: { sinceMs: changedAtMs(state, nowMs), share } };
}

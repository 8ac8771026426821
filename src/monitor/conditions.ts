import type { AlertCondition } from "../config/alerts.ts";
import { callsOf, errorsOf } from "./origin-counts.ts";
import type { Summary } from "./protocol.ts";

/*
 * When a condition begins and ends. The first report that contradicts its standing raises a doubt. From then on the
 * traffic is judged in samples, each of at least `minRequests` and a quarter of `for`. One sample that agrees with
 * the standing ends the doubt. The standing changes when all samples have contradicted it for the whole of `for`.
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

const SAMPLES_PER_HOLD = 4;
/** A condition ends only well below its threshold, so that a share which hovers there is one alert and not many. */
const RECOVERY_FACTOR = 0.5;

/** Some requests, and how many of them met a condition. */
export interface Evidence {
  bad: number;
  total: number;
}

/** This is stored, so a release may only add to it. */
export interface Standing {
  /** It is there while the condition holds. `share` is that of the sample with which it began. */
  alert?: { sinceMs: number; share: number };
  doubt?: { sinceMs: number; sample: Evidence & { startMs: number } };
}

export interface Terms {
  threshold: number;
  forMs: number;
  minRequests: number;
}

export const EVIDENCE_OF: Record<AlertCondition, (summary: Summary) => Evidence> = {
  originErrors: ({ origin }) =>
    origin ? { bad: errorsOf(origin), total: callsOf(origin) } : { bad: 0, total: 0 },
  degraded: ({ totals }) => ({ bad: totals.degraded, total: totals.allowed + totals.refused }),
  refused: ({ totals }) => ({ bad: totals.refused, total: totals.allowed + totals.refused }),
};

/** A condition's standing after one more report. It is the same object if nothing has changed. */
export function judge(standing: Standing, evidence: Evidence, terms: Terms, nowMs: number): Standing {
  if (evidence.total === 0) return standing;
  const { alert, doubt } = standing;
  const { threshold, forMs, minRequests } = terms;
  const sinceMs = doubt?.sinceMs ?? nowMs;
  const { startMs, bad, total } = doubt?.sample ?? { startMs: nowMs, bad: 0, total: 0 };
  const sample = { startMs, bad: bad + evidence.bad, total: total + evidence.total };

  const share = sample.bad / sample.total;
  const contradicts = (share: number) => (alert ? share < threshold * RECOVERY_FACTOR : share >= threshold);
  const sampleMs = forMs / SAMPLES_PER_HOLD;
  const isComplete = sample.total >= minRequests && nowMs - startMs >= sampleMs;
  // A doubt is stored while it lasts, so one that a stray error has raised is dropped before its sample is complete.
  const isFirst = startMs === sinceMs;
  if (!contradicts(share) && (isComplete || isFirst)) return doubt ? { alert } : standing;
  // In thin traffic most of a sample may be old, so it ends only with a report that says the same.
  if (!isComplete || !contradicts(evidence.bad / evidence.total))
    return { alert, doubt: { sinceMs, sample } };

  // The last sample must begin late. Otherwise one burst, and a request an hour later, would pass for an hour's trouble.
  const isLast = startMs - sinceMs >= forMs - sampleMs;
  if (!isLast) return { alert, doubt: { sinceMs, sample: { startMs: nowMs, bad: 0, total: 0 } } };
  return alert ? {} : { alert: { sinceMs, share } };
}

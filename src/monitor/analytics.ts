import { logOutage } from "../log.ts";
import type { Decision } from "../operations/answers.ts";
import type { Source } from "./tally.ts";

/** As much of an Analytics Engine binding as Weir uses, so that its types need no Workers runtime. */
export interface Analytics {
  writeDataPoint(point: { indexes: string[]; blobs: string[]; doubles: number[] }): void;
}

/** Overload control's data points have this in the place of a policy, and the rank in the place of a key. */
const OVERLOAD = "weir:overload";

/** Writes one data point for each decision. Users' queries name the columns by position, so new ones go at the end. */
export function writeDataPoints(
  dataset: Analytics,
  decisions: Decision[],
  { address = "", busy }: Source,
): void {
  try {
    if (busy)
      dataset.writeDataPoint({
        indexes: [OVERLOAD],
        blobs: [OVERLOAD, busy.rank, busy.isShadow ? "would-refuse" : "refused", "origin-busy", address],
        doubles: [0, 0, 0],
      });
    for (const { policy, key, allowed, wouldRefuse, reason = "", degraded, remaining, waitMs } of decisions) {
      const outcome = wouldRefuse ? "would-refuse" : allowed ? "allowed" : "refused";
      dataset.writeDataPoint({
        indexes: [policy],
        blobs: [policy, key, outcome, reason, address],
        doubles: [remaining, waitMs, degraded ? 1 : 0],
      });
    }
  } catch (error) {
    // One invocation may write only 250 data points, and a missing record is no reason to fail a check.
    logOutage("analytics-failed", error);
  }
}

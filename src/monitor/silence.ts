import type { AlertSettings } from "../config/alerts.ts";
import type { OriginReport } from "./conditions.ts";
import { endedOf } from "./origin-counts.ts";

/*
 * An origin that accepts calls and never answers gives no error until they time out, and none at all if the visitors
 * leave first. Nor does a late call prove anything, as a long poll or an export is late on a good day. What marks a
 * hung origin is that calls keep going late while nothing at all is answered, in any isolate.
 */

/** Long polls that were answered together are renewed together, so calls that go late at one time are one sign. */
const SIGNS_OF_A_HANG = 8;
/** Signs are at least this share of `for` apart, which is 1.5 s by default. */
const SPACING = 1 / 40;

/** The calls that have gone late since the origin last answered. This is stored, so a release may only add to it. */
export interface Silence {
  /** When the first of them began. */
  sinceMs: number;
  calls: number;
  signs: number;
  lastSignAtMs: number;
}

/** What is left of a silence after one more report. */
export function followSilence(
  silence: Silence | undefined,
  { origin, notes }: OriginReport,
  { forMs }: AlertSettings,
  nowMs: number,
): Silence | undefined {
  if (!origin) return silence;
  // An error that comes in time is no silence, and is judged by its share like any other.
  if (endedOf(origin) > origin.responses.timeout + (notes?.cached ?? 0)) return undefined;
  if (!origin.late) return silence;
  const isSign = !silence || nowMs - silence.lastSignAtMs >= forMs * SPACING;
  return {
    sinceMs: silence?.sinceMs ?? notes?.lateSinceMs ?? nowMs,
    calls: (silence?.calls ?? 0) + origin.late,
    signs: (silence?.signs ?? 0) + Number(isSign),
    lastSignAtMs: isSign ? nowMs : silence.lastSignAtMs,
  };
}

export const isHang = (silence: Silence | undefined, { minRequests }: AlertSettings): silence is Silence =>
  silence !== undefined && silence.signs >= SIGNS_OF_A_HANG && silence.calls >= minRequests;

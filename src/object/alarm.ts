import { MAX_PERIOD_MS } from "../bounds.ts";
import type { KeyState } from "../engine/key-state.ts";

/** Each alarm is a billed row and a billed request, so a busy key gets at most one a minute. */
const MIN_ALARM_DELAY_MS = 60_000;

/** When everything that ends will have ended, or `Infinity` if all that is remembered is there for good. */
export function nextAlarmMs(state: KeyState, nowMs: number): number {
  const endTimesMs = state.endTimesMs(nowMs);
  const finiteMs = endTimesMs.filter(Number.isFinite);
  if (finiteMs.length === 0 && endTimesMs.length > 0) return Infinity;
  const lastMs = finiteMs.reduce((a, b) => Math.max(a, b), nowMs + MIN_ALARM_DELAY_MS);
  // A deep enough debt ends later than any date that the runtime accepts.
  return Math.min(lastMs, nowMs + MAX_PERIOD_MS);
}

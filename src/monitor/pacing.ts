import type { Decision } from "../operations/answers.ts";
import { HURRY, MIN_INTERVAL_MS } from "./protocol.ts";

/** Counts are written at most this often, so this much is all that a crash can lose. */
export const SAVE_EVERY_MS = 1500;
export const CLEANUP_EVERY_MS = 6 * 60 * 60_000;

/**
 * How long after a request its report leaves, at the soonest. The shorter time is enough to answer a lone request, so that
 * it costs one report and not two. A page that was granted with no call holds none of its parts for news, so its report
 * can wait for them too.
 */
export const reportDelayMs = (first?: Pick<Decision, "estimated">) => (first?.estimated ? 1000 : 250);

const MAX_INTERVAL_MS = 60_000;
/** One turn every 10 ms makes 100 reports a second, a tenth of what one object serves. */
const TURN_MS = 10;

/** Gives each isolate that reports its next turn, so that together they cannot flood the monitor. */
export class Pacing {
  /** The last turn that was given out at each pace. The hurried ones must not queue behind the calm ones. */
  readonly #lastTurnAtMs = new Map<number, number>();

  nextIntervalMs(nowMs: number, isFull = false): number {
    const pace = isFull ? HURRY : 1;
    const untilFreeMs = (this.#lastTurnAtMs.get(pace) ?? 0) + TURN_MS / pace - nowMs;
    const intervalMs = Math.min(MAX_INTERVAL_MS, Math.max(MIN_INTERVAL_MS / pace, untilFreeMs));
    this.#lastTurnAtMs.set(pace, nowMs + intervalMs);
    return intervalMs;
  }
}

import { HURRY, MIN_INTERVAL_MS } from "./protocol.ts";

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

import { MIN_INTERVAL_MS } from "./protocol.ts";

const MAX_INTERVAL_MS = 60_000;
/** One turn every 10 ms makes 100 reports a second, a tenth of what one object serves. */
const TURN_MS = 10;

/** Gives each isolate that reports its next turn, so that together they cannot flood the monitor. */
export class Pacing {
  #lastTurnAtMs = 0;

  nextIntervalMs(nowMs: number): number {
    const untilFreeMs = this.#lastTurnAtMs + TURN_MS - nowMs;
    const intervalMs = Math.min(MAX_INTERVAL_MS, Math.max(MIN_INTERVAL_MS, untilFreeMs));
    this.#lastTurnAtMs = nowMs + intervalMs;
    return intervalMs;
  }
}

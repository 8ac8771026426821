import { T } from "./episode.ts";
import type { Reading } from "./gauge.ts";

type Level = { delayMs: number; failedShare: number };
const NONE: Level = { delayMs: 0, failedShare: 0 };

const lowerOf = (a: Level, b: Level, factor = 1): Level => ({
  delayMs: Math.min(a.delayMs, factor * b.delayMs),
  failedShare: Math.min(a.failedShare, factor * b.failedShare),
});

export class Slowness {
  excused = NONE;
  #best: Level | undefined;
  #sinceMs = 0;
  #isTrial = false;
  #failedTrials = 0;
  #now = { atMs: 0, delayMs: 0, failedShare: 0, inFlight: 0, latencyMs: 0 };
  #history: (Level & { atMs: number; inFlight: number; isShut: boolean })[] = [];

  forget(nowMs: number): void {
    this.#sinceMs = nowMs;
    this.#best = undefined;
    this.#isTrial = false;
    this.#failedTrials = 0;
  }

  follow(reading: Reading, inFlight: number, shut: boolean | undefined, maxDelayMs: number, nowMs: number): "trial" | "undone" | undefined {
    const isShut = shut ?? false;
    const before = this.#now;
    const weight = Math.min(1, (nowMs - before.atMs) / Math.max(T.level, reading.latencyMs / 2));
    const toward = (from: number, to: number) => from + (to - from) * weight;
    const now = {
      atMs: nowMs,
      delayMs: toward(before.delayMs, Math.max(0, reading.meanDelayMs + this.excused.delayMs)),
      failedShare: toward(before.failedShare, reading.failedShare),
      inFlight: toward(before.inFlight, inFlight),
      latencyMs: toward(before.latencyMs, reading.latencyMs),
    };
    this.#now = now;
    this.excused = lowerOf(this.excused, now, 1.7);
    const isBeyond = (slackMs: number, slack: number) => now.delayMs > this.excused.delayMs + slackMs || now.failedShare > this.excused.failedShare + slack;
    if (shut !== undefined && nowMs > this.#sinceMs + 3000) this.#best = lowerOf(this.#best ?? { delayMs: Infinity, failedShare: 1 }, now);
    if (shut !== undefined && this.#best && this.#best.delayMs < 1.2 * maxDelayMs && this.excused.delayMs < this.#best.delayMs)
      this.excused = { ...this.excused, delayMs: Math.min(this.#best.delayMs, this.excused.delayMs + T.ramp * (nowMs - before.atMs)) };
    if (this.#isTrial && isBeyond(100, 0.05)) {
      this.excused = lowerOf(this.excused, this.#best ?? NONE, 1.1);
      this.#isTrial = false;
      this.#failedTrials++;
      return "undone";
    }
    if (shut === undefined || !isBeyond(T.ent * maxDelayMs, T.ent * T.fail)) return void (this.#history = []);
    this.#history = [...this.#history.slice(-600), { ...now, isShut }];
    const baseMs = (T.period + now.latencyMs) * 2 ** this.#failedTrials;
    const lately = this.#history.filter(({ atMs }) => atMs > nowMs - baseMs);
    const isPlain = isBeyond(maxDelayMs, 0.15) && lately.filter((one) => one.isShut).length >= 0.6 * lately.length;
    const spanMs = baseMs * (isPlain ? 1 : T.longer);
    if ((this.#history[0]?.atMs ?? nowMs) > nowMs - spanMs) return undefined;
    const history = this.#history.filter(({ atMs }) => atMs > nowMs - spanMs);
    const isSteady = (field: "delayMs" | "failedShare" | "inFlight", ratio: number, slack: number) => {
      const values = history.map((one) => one[field]);
      return Math.max(...values) <= ratio * Math.min(...values) + slack;
    };
    if (!isSteady("delayMs", 1.4, 150) || !isSteady("failedShare", 1.3, 0.03) || !isSteady("inFlight", isPlain ? T.nflat : 2, 3)) return undefined;
    this.excused = { delayMs: 1.3 * now.delayMs, failedShare: 1.5 * now.failedShare };
    this.#isTrial = true;
    this.#history = [];
    return "trial";
  }
}

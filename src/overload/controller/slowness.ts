import { BORNE_FAILED_SHARE, ENTRANTS_PRESSURE, type Episode, type Load, type Trial } from "./episode.ts";
import { FULL_FAILED_SHARE } from "./onset.ts";
import { toward } from "./recent.ts";

/*
 * Slow is not full. A queue grows or drains, so an origin whose lateness holds steady while it is sent less has none,
 * and turning people away does no good. That lateness is then excused, and more is sent. This is a trial, which is
 * undone if answers get later still. The same goes for an origin that fails a steady share of its calls.
 */

const SMOOTHING_MS = 800;
/** The lateness must hold steady for this long beyond one call, and over this many calls. */
const [STEADY_MS, STEADY_CALLS] = [2200, 8];
/** If the lateness is slight, or much is still being sent, it must hold steady this many times as long. */
const DOUBT_FACTOR = 2.3;
/** So it must if answers come in order, which those of a slow origin seldom do. */
const IN_ORDER_FACTOR = 2;
/** The window of answers needs this long to show an episode's first cutoff. */
const SETTLING_MS = 3000;
/** The slight lateness that an episode never gets below is excused with no trial, at this many ms a second. */
const CREEP_MS = 50;
const MAX_HISTORY = 1500;

interface Level {
  delayMs: number;
  failedShare: number;
}

const NONE: Level = { delayMs: 0, failedShare: 0 };
const WORST: Level = { delayMs: Infinity, failedShare: 1 };

const scaled = ({ delayMs, failedShare }: Level, factor: number) => ({
  delayMs: factor * delayMs,
  failedShare: factor * failedShare,
});
const lowerOf = (a: Level, b: Level): Level => ({
  delayMs: Math.min(a.delayMs, b.delayMs),
  failedShare: Math.min(a.failedShare, b.failedShare),
});

/** What an episode has shown. `doubts` counts the reasons to think that the lateness is a queue after all. */
const beginning = (sinceMs: number) => ({ sinceMs, best: WORST, worstMs: 0, doubts: 0, isOnTrial: false });

export class Slowness {
  /** How much worse than usual the origin is, however little it is sent. */
  excused = NONE;
  /** The origin's state, smoothed, with nothing excused. */
  #now = { ...NONE, atMs: 0, inFlight: 0, latencyMs: 0, isSqueezed: false };
  /** Its states since it was last no worse than is excused. */
  #history: (Level & { atMs: number; inFlight: number; isSqueezed: boolean })[] = [];
  #inEpisode = beginning(0);

  begin(nowMs: number): void {
    this.#inEpisode = beginning(nowMs);
  }

  /** Goes on with an episode that another controller began. What was usual is not known, and is excused instead. */
  resume(delayMs: number, nowMs: number): void {
    this.excused = { ...NONE, delayMs };
    this.#inEpisode = { ...beginning(nowMs), doubts: 2 };
  }

  /** Lateness that would not begin another episode needs no excuse. */
  end(maxDelayMs: number): void {
    if (this.excused.delayMs < maxDelayMs / 2) this.excused = { ...this.excused, delayMs: 0 };
  }

  follow(load: Load, episode: Episode | undefined, maxDelayMs: number, nowMs: number): Trial | undefined {
    const stepMs = nowMs - this.#now.atMs;
    const now = this.#smooth(load, episode, nowMs);
    // An origin that is quick again is held to that at once.
    this.excused = lowerOf(this.excused, scaled(now, 1.7));
    const state = this.#inEpisode;
    state.worstMs = Math.max(state.worstMs, now.delayMs);
    // Lateness that has halved while less was sent was a queue, and is likely to be one when it returns.
    if (state.worstMs > maxDelayMs && now.delayMs < state.worstMs / 2)
      state.doubts = Math.max(2, state.doubts);
    if (episode && nowMs > state.sinceMs + SETTLING_MS + now.latencyMs) state.best = lowerOf(state.best, now);
    if (episode && this.excused.delayMs < state.best.delayMs && state.best.delayMs < 1.2 * maxDelayMs) {
      const delayMs = Math.min(state.best.delayMs, this.excused.delayMs + (CREEP_MS * stepMs) / 1000);
      this.excused = { ...this.excused, delayMs };
    }

    const isWorse = this.#isBeyond(ENTRANTS_PRESSURE * maxDelayMs, ENTRANTS_PRESSURE * BORNE_FAILED_SHARE);
    this.#history = episode && isWorse ? [...this.#history.slice(-MAX_HISTORY), now] : [];
    if (episode && state.isOnTrial && this.#isBeyond(ENTRANTS_PRESSURE * maxDelayMs, BORNE_FAILED_SHARE)) {
      // The best that the episode has seen had no more queue in it than any other, so trials cannot ratchet up.
      this.excused = lowerOf(this.excused, scaled(state.best, 1.1));
      Object.assign(state, { isOnTrial: false, doubts: Math.max(2, state.doubts + 1) });
      return "undone";
    }
    const trial = this.#trialDue(load, maxDelayMs, nowMs);
    if (!trial) return undefined;
    this.excused = scaled(now, 1.3);
    state.isOnTrial = true;
    return trial;
  }

  #smooth(load: Load, episode: Episode | undefined, atMs: number) {
    const { excused } = this;
    const before = this.#now;
    const smooth = (from: number, to: number) =>
      toward(from, to, atMs - before.atMs, Math.max(SMOOTHING_MS, load.latencyMs / 2));
    this.#now = {
      atMs,
      delayMs: smooth(before.delayMs, Math.max(0, load.meanDelayMs + excused.delayMs)),
      failedShare: smooth(before.failedShare, load.failedShare + excused.failedShare),
      inFlight: smooth(before.inFlight, load.inFlight),
      latencyMs: smooth(before.latencyMs, load.latencyMs),
      isSqueezed: episode?.isSqueezed ?? false,
    };
    return this.#now;
  }

  #isBeyond(delayMs: number, failedShare: number): boolean {
    const [now, excused] = [this.#now, this.excused];
    return now.delayMs > excused.delayMs + delayMs || now.failedShare > excused.failedShare + failedShare;
  }

  #trialDue({ isInOrder, sentRate }: Load, maxDelayMs: number, nowMs: number): Trial | undefined {
    const within = (spanMs: number) => this.#history.filter(({ atMs }) => atMs > nowMs - spanMs);
    const { doubts } = this.#inEpisode;
    const plainMs =
      Math.max(STEADY_MS + this.#now.latencyMs, (1000 * STEADY_CALLS) / Math.max(0.5, sentRate)) *
      2 ** doubts *
      (isInOrder ? IN_ORDER_FACTOR : 1);
    const lately = within(plainMs);
    const isSqueezed = lately.filter((state) => state.isSqueezed).length >= 0.6 * lately.length;
    const isPlain = isSqueezed && this.#isBeyond(maxDelayMs, FULL_FAILED_SHARE);
    const states = isPlain ? lately : within(DOUBT_FACTOR * plainMs);
    if (states.length === this.#history.length) return undefined;
    const holds = (field: keyof Level | "inFlight", ratio: number, slack: number) => {
      const values = states.map((state) => state[field]);
      return Math.max(...values) <= ratio * Math.min(...values) + slack;
    };
    // At the top of a queue's hump the lateness is level for a while too, but the calls under way are already fewer.
    if (
      !holds("delayMs", 1.4, 150) ||
      !holds("failedShare", 1.3, 0.03) ||
      !holds("inFlight", isPlain ? 1.4 : 2, 3)
    )
      return undefined;
    return isPlain && doubts === 0 ? "plainly begun" : "begun";
  }
}

import type { OverloadSettings } from "../../config/overload.ts";
import { PAGE } from "../kinds.ts";
import { rankAt } from "../places.ts";
import type { Cutoff, LoadNews, LoadReport } from "../protocol.ts";
import type { OverloadStatus } from "../status.ts";
import { Askers } from "./askers.ts";
import { Episode, type EpisodeState, type Load } from "./episode.ts";
import { Gauge } from "./gauge.ts";
import { Onset } from "./onset.ts";
import { Slowness } from "./slowness.ts";
import { Throughput } from "./throughput.ts";
import { Usual } from "./usual.ts";

/*
 *                 ┌─ gauge: how late is the origin? ─── against what is usual, and the slowness that is excused
 *   reports ──────┼─ throughput: how much does it have, and finish?
 *                 └─ askers: who wants it?
 *
 *   well ── onset ──> episode: how much may be sent? ──> the cutoff
 */

const STEP_MS = 200;
/** After this long with no report, whatever was true of the origin is out of date. */
const QUIET_MS = 30_000;
/** A controller that takes over an episode keeps its cutoff for this long, until it has heard from the isolates. */
const TAKEOVER_MS = 2000;

/** What it takes to go on with an episode after a restart. Without it, a deploy would let the whole storm in again. */
export interface Handover {
  atMs: number;
  episode: EpisodeState;
  cutoff: Cutoff;
  /** How long a page takes when it does not queue. */
  pageMs: number;
}

/** Decides from the isolates' reports whether the origin is full, and who may pass. It is told the time, and does no I/O. */
export class Controller {
  readonly #usual = new Usual();
  readonly #onset = new Onset();
  readonly #slowness = new Slowness();
  readonly #gauge: Gauge;
  readonly #throughput: Throughput;
  readonly #askers: Askers;
  #settings: OverloadSettings;
  #episode: Episode | undefined;
  #cutoff: Cutoff | undefined;
  #lastStep = { atMs: -Infinity, delayMs: 0 };

  constructor(settings: OverloadSettings, nowMs: number, handover?: Handover) {
    this.#settings = settings;
    this.#gauge = new Gauge(nowMs);
    this.#throughput = new Throughput(nowMs);
    this.#askers = new Askers(nowMs);
    if (!handover || nowMs - handover.atMs > QUIET_MS) return;
    this.#episode = new Episode(handover.episode, nowMs);
    this.#cutoff = handover.cutoff;
    this.#slowness.resume(handover.pageMs, nowMs);
    this.#lastStep.atMs = nowMs + TAKEOVER_MS;
  }

  hear(report: LoadReport, nowMs: number): Omit<LoadNews, "secret"> {
    const { settings, calls } = report;
    this.#settings = settings;
    if (nowMs - this.#lastStep.atMs > QUIET_MS) this.#endEpisode();
    this.#gauge.hear(calls, nowMs);
    this.#throughput.hear(report, nowMs);
    this.#askers.hear(report.demand, nowMs);
    // What is usual must not drift up to meet a queue.
    this.#usual.hear(calls, !this.#episode && this.#slowness.excused.delayMs === 0, nowMs);
    if (nowMs - this.#lastStep.atMs >= STEP_MS) this.#step(nowMs);

    // Isolates hurry at half the delay that counts, so that the monitor has fresh news by the time that it does.
    const graceMs = this.#slowness.excused.delayMs + settings.maxDelayMs / 2;
    const lateAfterMs = new Map(calls.map(({ kind }) => [kind, this.#usual.longestMs(kind) + graceMs]));
    lateAfterMs.set(PAGE, (this.#usual.knownMs(PAGE) ?? 0) + graceMs);
    return { lateAfterMs: [...lateAfterMs], cutoff: this.#cutoff };
  }

  status(nowMs: number): OverloadStatus | undefined {
    const { atMs, delayMs } = this.#lastStep;
    if (nowMs - atMs > QUIET_MS) return undefined;
    const episode = this.#episode?.isPressed(nowMs) ? this.#episode : undefined;
    const { inFlight, lingering } = this.#throughput.count(nowMs);
    return {
      fullSinceMs: episode?.state.sinceMs ?? null,
      inFlight: Math.round(inFlight + lingering),
      delayMs: Math.max(0, Math.round(delayMs)),
      turningAway: (episode && rankAt(this.#cutoff?.place ?? Infinity)) ?? null,
      shadow: this.#settings.shadow,
    };
  }

  handover(nowMs: number): Handover | undefined {
    if (!this.#episode || !this.#cutoff) return undefined;
    const pageMs = (this.#usual.knownMs(PAGE) ?? 0) + this.#slowness.excused.delayMs;
    return { atMs: nowMs, episode: this.#episode.state, cutoff: this.#cutoff, pageMs };
  }

  #step(nowMs: number): void {
    const load = this.#load(nowMs);
    const { maxDelayMs } = this.#settings;
    // An origin that is down is not late, whatever its last answers were.
    const isDown = load.failedShare + this.#slowness.excused.failedShare > 0.5;
    this.#lastStep = { atMs: nowMs, delayMs: isDown ? 0 : load.delayMs + load.excusedMs };
    const trial = this.#slowness.follow(load, this.#episode, maxDelayMs, nowMs);
    // The load was read against what was excused before, so it is left for the next step to act on.
    if (trial) {
      this.#episode?.follow(trial);
      return;
    }

    if (!this.#episode) {
      const isKnown = load.troubled.some(({ kind }) => this.#usual.knownMs(kind) !== undefined);
      if (!this.#onset.isFull(load, isKnown, this.#settings, nowMs)) return;
      const { calmRate } = this.#onset;
      this.#episode = new Episode({ sinceMs: nowMs, calmRate, capacity: load.servedRate }, nowMs);
      this.#slowness.begin(nowMs);
    }
    const episode = this.#episode;
    const heavy = this.#askers.heavy(this.#cutoff?.heavy ?? [], episode.state.sinceMs, nowMs);
    const place = episode.cutoffFor(load, this.#askers.line(heavy, nowMs), this.#settings, nowMs);
    this.#cutoff = { place, heavy, onlyKind: episode.onlyKind };
    if (episode.isOver(nowMs)) this.#endEpisode();
  }

  #load(nowMs: number): Load {
    const { excused } = this.#slowness;
    const usualMsOf = (kind: string) => {
      const longestMs = this.#usual.longestMs(kind);
      // A kind that was first seen in a queue is taken to be quick. Sending less will show how quick it can be.
      const usualMs = this.#episode && longestMs < Infinity ? (this.#usual.knownMs(kind) ?? 0) : longestMs;
      return usualMs + excused.delayMs;
    };
    const reading = this.#gauge.read(usualMsOf, this.#settings.maxDelayMs, nowMs);
    const failedShare = reading.failedShare - excused.failedShare;
    return {
      ...reading,
      failedShare,
      excusedMs: excused.delayMs,
      ...this.#throughput.read(reading.beganAtMs, nowMs),
    };
  }

  #endEpisode(): void {
    if (!this.#episode) return;
    this.#episode = this.#cutoff = undefined;
    this.#usual.forgetUntrusted();
    this.#slowness.end(this.#settings.maxDelayMs);
  }
}

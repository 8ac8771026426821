import type { OverloadSettings } from "../config/overload.ts";
import { Crowding } from "./crowding.ts";
import { Episode, T, trace } from "./episode.ts";
import { Gauge, type Reading } from "./gauge.ts";
import { PAGE } from "./kinds.ts";
import { Askers } from "./line.ts";
import { Onset } from "./onset.ts";
import { rankAt } from "./places.ts";
import type { Cutoff, LoadNews, LoadReport } from "./protocol.ts";
import { Recent, sumOf } from "./recent.ts";
import type { OverloadStatus } from "./status.ts";
import { Slowness } from "./slowness.ts";
import { Usual } from "./usual.ts";

const STEP_MS = 200;
const WORK_WINDOW = { minMs: 2500, minSize: 25, maxMs: 15_000, maxSize: Infinity };
/** With no report for this long, nobody is asking, and whatever was true of the origin is out of date. */
const QUIET_MS = 30_000;

/** Decides from the isolates' reports whether the origin is full, and who may pass. It is told the time, and does no I/O. */
export class Controller {
  readonly #usual = new Usual();
  readonly #onset = new Onset();
  readonly #crowding = new Crowding();
  readonly #gauge: Gauge;
  readonly #askers: Askers;
  readonly #work: Recent<Pick<LoadReport, "served" | "sent">>;
  #settings: OverloadSettings;
  #episode: Episode | undefined;
  #proven = 0;
  #cutoff: Cutoff | undefined;
  /** How much slower than usual the origin has been found to be, however little it is sent. */
  readonly #slowness = new Slowness();
  #last = { atMs: -Infinity, delayMs: 0, inFlight: 0 };

  constructor(settings: OverloadSettings, nowMs: number) {
    this.#settings = settings;
    this.#gauge = new Gauge(nowMs);
    this.#askers = new Askers(nowMs);
    // The first report tells of the time before it.
    this.#work = new Recent(WORK_WINDOW, nowMs - 1000);
  }

  hear(report: LoadReport, nowMs: number): Omit<LoadNews, "secret"> {
    const { settings, calls, demand, sent, served, busyMs, spanMs } = report;
    this.#settings = settings;
    if (nowMs - this.#last.atMs > QUIET_MS) this.#episode = undefined;
    this.#gauge.hear(calls, nowMs);
    this.#askers.hear(demand, nowMs);
    this.#work.add([{ served, sent }], nowMs, served);
    this.#crowding.hear(busyMs, spanMs, nowMs);
    if (!this.#episode)
      for (const { kind, ageMs, durationMs, isFailed } of calls)
        if (durationMs !== undefined && !isFailed) this.#usual.learn(kind, nowMs - ageMs, durationMs, nowMs);
    if (nowMs - this.#last.atMs >= STEP_MS) this.#step(nowMs);

    const kinds = [...new Set([PAGE, ...calls.map(({ kind }) => kind)])];
    const graceMs = this.#slowness.excused.delayMs + settings.maxDelayMs * T.hurry;
    return {
      lateAfterMs: kinds.map((kind) => [kind, (kind === PAGE && this.#usual.knownMs(kind) === undefined ? 0 : this.#usual.longestMs(kind)) + graceMs]),
      cutoff: this.#cutoff,
    };
  }

  status(nowMs: number): OverloadStatus | undefined {
    const { atMs, delayMs, inFlight } = this.#last;
    if (nowMs - atMs > QUIET_MS) return undefined;
    return {
      fullSinceMs: this.#episode?.sinceMs ?? null,
      inFlight: Math.round(inFlight),
      delayMs: Math.max(0, Math.round(delayMs)),
      turningAway: rankAt(this.#cutoff?.place ?? Infinity) ?? null,
      shadow: this.#settings.shadow,
    };
  }

  #read(nowMs: number): Reading {
    const usual = this.#usual;
    // Of a kind that has only been seen in a queue, nothing is known. Sending less will show how quick it can be.
    const usualMsOf = (kind: string) => {
      const longestMs = usual.longestMs(kind);
      return (
        this.#slowness.excused.delayMs +
        (this.#episode && longestMs < Infinity ? (usual.knownMs(kind) ?? 0) : longestMs)
      );
    };
    return this.#gauge.read(usualMsOf, this.#settings.maxDelayMs, nowMs);
  }

  #step(nowMs: number): void {
    const settings = this.#settings;
    const slowness = this.#slowness.excused;
    const { items, spanS } = this.#work.read(nowMs);
    const reading = this.#read(nowMs);
    const load = {
      ...reading,
      failedShare: reading.failedShare - slowness.failedShare,
      servedRate: sumOf(items, ({ served }) => served) / spanS,
      sentRate: sumOf(items, ({ sent }) => sent) / spanS,
      inFlight: this.#crowding.count(nowMs),
      inFlightThen: this.#crowding.countAt(reading.beganAtMs + T.shift),
    };
    const delayMs = reading.delayMs + slowness.delayMs;
    this.#last = { atMs: nowMs, delayMs, inFlight: load.inFlight };
    const change = this.#slowness.follow(reading, load.inFlight, this.#episode?.isShut, settings.maxDelayMs, nowMs);
    if (change) trace.on?.({ TRIAL: change === "trial" ? 1 : 2 });
    if (change === "trial") return this.#episode?.tryMore();
    if (change === "undone") return this.#episode?.retreat();

    if (!this.#episode) {
      this.#proven = Math.max(this.#proven * 0.999, 0) + (Math.min(load.servedRate, load.sentRate) > this.#proven ? 0.1 * (Math.min(load.servedRate, load.sentRate) - this.#proven) : 0);
      if (load.delayMs > 0) trace.on?.({ calm: load.delayMs, tr: load.troubled.length, f: load.failedShare });
      if (!this.#onset.isFull(load, settings, load.troubled.some(({ kind }) => this.#usual.knownMs(kind) !== undefined), nowMs)) return void (this.#cutoff = undefined);
      this.#episode = new Episode(this.#proven, nowMs);
      this.#slowness.forget(nowMs);
      this.#usual.distrust();
    }
    const heavy = this.#askers.heavy(this.#cutoff?.heavy ?? [], this.#episode.sinceMs - 3000, nowMs);
    const line = this.#askers.line(heavy, nowMs, 1500);
    const place = this.#episode.steer(load, line, settings, nowMs);
    this.#cutoff = { place, heavy, onlyKind: this.#episode.onlyKind };
    if (this.#episode.isOver(nowMs)) this.#episode = this.#cutoff = undefined;
  }
}

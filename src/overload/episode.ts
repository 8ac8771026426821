import type { OverloadSettings } from "../config/overload.ts";
import type { Reading } from "./gauge.ts";
import type { Line } from "./line.ts";
import { placeOf } from "./places.ts";

export interface Load extends Reading {
  servedRate: number;
  inFlight: number;
}

export const T = {
  tau: 1500,
  door: 4000,
  fast: 0.3,
  grow: 6000,
  minRate: 1,
  failGain: 3,
  failTarget: 0.015,
  floor: 0.3,
  g0: 0.15,
  target: 0.5,
};
export const trace: { on?: (x: object) => void } = {};

const OVER_AFTER_MS = 10_000;

export class Episode {
  readonly sinceMs: number;
  onlyKind: string | undefined;
  #isWidespread = false;
  readonly #slowness: { ms: number; failedShare: number };
  #atMs: number;
  #capacity = 0;
  #door: number | undefined;
  #queuedAtMs: number;
  #failedAtMs = -Infinity;
  #closedAtMs: number;
  #steady: { sinceMs: number; low: number; high: number; owedMs: number } | undefined;
  #trial: { ms: number; failedShare: number } | undefined;
  #isSparing = true;

  constructor(slowness: { ms: number; failedShare: number }, nowMs: number) {
    this.#slowness = slowness;
    this.sinceMs = this.#atMs = this.#queuedAtMs = this.#closedAtMs = nowMs;
  }

  isOver(nowMs: number): boolean {
    return nowMs - this.#closedAtMs > OVER_AFTER_MS;
  }

  steer(load: Load, line: Line, settings: OverloadSettings, nowMs: number): number {
    const { maxDelayMs, maxInFlight = Infinity, shadow } = settings;
    const { delayMs, latencyMs, failedShare, servedRate, inFlight } = load;
    const stepMs = Math.min(1000, nowMs - this.#atMs);
    this.#atMs = nowMs;
    const kinds = new Set(load.troubled.map(({ kind }) => kind));
    this.#isWidespread ||= kinds.size > 1 || inFlight > maxInFlight;
    this.onlyKind = this.#isWidespread ? undefined : (this.onlyKind ?? [...kinds][0]);

    const usualMs = Math.max(0, latencyMs - delayMs);
    const tauMs = T.tau + 3 * usualMs;
    const targetMs = maxDelayMs * T.target;
    if (failedShare > T.failTarget) this.#failedAtMs = nowMs;
    const byDelay = (targetMs - delayMs) / tauMs;
    const byFailures = nowMs - this.#failedAtMs < 5000 ? T.failGain * (T.failTarget - failedShare) : Infinity;
    const byCount = (maxInFlight - inFlight) / Math.max(inFlight, 1) / 2;
    const room = Math.min(byDelay, byFailures, byCount);
    const isQueued = delayMs > targetMs / 2 || room < 0;
    if (isQueued) this.#queuedAtMs = nowMs;
    this.#capacity = isQueued ? servedRate : Math.max(this.#capacity, servedRate);
    const boost = ((nowMs - this.#queuedAtMs) / (T.grow + 3 * usualMs)) ** 2;
    const floor = shadow ? 1 : T.floor;
    const rate = Math.max(T.minRate, this.#capacity * Math.max(floor, 1 + room + boost));

    const insiders = line.rateBefore(placeOf("waiting", 0));
    const seniors = line.rateBefore(placeOf("regular", this.sinceMs - 3000 - 2 * usualMs));
    const entrants = line.rateBefore(Infinity) - insiders;
    const left = rate - insiders;
    let door = this.#door ?? Math.max(0, Math.min(left, entrants));
    const gain = Math.max(T.g0, door / Math.max(1e-9, door + insiders));
    door += (left - door) * Math.min(1, ((gain + boost) * stepMs) / (T.door + 3 * usualMs));
    this.#door = door = Math.max(0, Math.min(door, rate));
    const opening = Math.min(left, door + T.fast * (left - door));

    const isYoung = nowMs - this.sinceMs < 5000;
    const spared = this.#capacity * Math.max(0.7, 1 + (3 * maxDelayMs - delayMs) / tauMs);
    const forSeniors = !this.#isSparing ? 0 : isYoung ? seniors : Math.min(seniors, spared);
    const allowed = Math.max(forSeniors, insiders + opening);
    const place = line.cutoffFor(allowed);
    if (place < Infinity) this.#closedAtMs = nowMs;
    this.#watchSlowness(load, room, forSeniors > rate, stepMs, nowMs);
    trace.on?.({
      delayMs,
      failedShare,
      servedRate,
      capacity: this.#capacity,
      rate,
      insiders,
      seniors,
      entrants,
      door,
      allowed,
      slow: this.#slowness.ms,
      inFlight,
      rank: place / 2 ** 44,
    });
    return place;
  }

  #watchSlowness(load: Load, room: number, isSpared: boolean, stepMs: number, nowMs: number): void {
    const slowness = this.#slowness;
    const { latencyMs, delayMs, failedShare } = load;
    if (room >= 0) return void (this.#steady = undefined);
    if (this.#trial) {
      Object.assign(slowness, this.#trial);
      this.#trial = undefined;
      this.#isSparing = false;
    }
    const steady = (this.#steady ??= { sinceMs: nowMs, low: latencyMs, high: latencyMs, owedMs: 0 });
    steady.low = Math.min(steady.low, latencyMs);
    steady.high = Math.max(steady.high, latencyMs);
    steady.owedMs += Math.min(0.7, -room) * stepMs;
    if (steady.high > 1.6 * steady.low + 50) return void (this.#steady = undefined);
    if (nowMs - steady.sinceMs < Math.max(3000, 2 * latencyMs) || steady.owedMs < delayMs) return;
    this.#trial = isSpared ? { ...slowness } : undefined;
    slowness.ms = Math.max(0, 1.5 * (slowness.ms + delayMs));
    slowness.failedShare = 1.5 * (slowness.failedShare + failedShare);
    this.#steady = undefined;
    this.#isSparing = true;
    this.#door = undefined;
  }
}

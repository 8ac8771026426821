import type { OverloadSettings } from "../config/overload.ts";
import type { Reading } from "./gauge.ts";
import type { Line } from "./line.ts";
import { placeOf } from "./places.ts";

export interface Load extends Reading {
  servedRate: number;
  sentRate: number;
  inFlight: number;
  inFlightThen: number;
}

export const T = {
  shift: 500, pred: 0.8, hurry: 0.5, lead: 6000, door0: 0.2, tau: 1500, door: 7000, fast: 0.15, grow: 8000, minRate: 0.2,
  fail: 0.05, floor: 0.3, g0: 0.15, ent: 0.2, reg: 0.9, sen: 3, period: 2200, young: 3000, longer: 2.3, ramp: 0.05, regTau: 0.7, level: 800, nflat: 1.4, capTau: 2000, smooth: 300, trial: 0.5,
};
export const trace: { on?: (x: object) => void } = {};

const OVER_AFTER_MS = 10_000;

export class Episode {
  readonly sinceMs: number;
  onlyKind: string | undefined;
  isShut = false;
  #isWidespread = false;
  #atMs: number;
  #capacity = 0;
  #peak = 0;
  readonly #proven: number;
  #roomyMs = 0;
  #door: number | undefined;
  #closedAtMs: number;
  #delayMs: number | undefined;

  constructor(proven: number, nowMs: number) {
    this.#proven = proven;
    this.sinceMs = this.#atMs = this.#closedAtMs = nowMs;
  }

  isOver(nowMs: number): boolean {
    return nowMs - this.#closedAtMs > OVER_AFTER_MS;
  }

  tryMore(): void {
    this.#door = T.trial * this.#capacity;
    this.#capacity = (1 + T.trial) * Math.max(this.#capacity, this.#proven);
    this.#roomyMs = T.grow;
    this.#delayMs = 0;
  }

  retreat(): void {
    this.#door = undefined;
    this.#roomyMs = 0;
    this.#capacity = 0;
  }

  steer(load: Load, line: Line, settings: OverloadSettings, nowMs: number): number {
    const { maxDelayMs, maxInFlight = Infinity, shadow } = settings;
    const { latencyMs, failedShare, servedRate, inFlight } = load;
    const stepMs = Math.min(1000, nowMs - this.#atMs);
    this.#atMs = nowMs;
    const kinds = new Set(load.troubled.map(({ kind }) => kind));
    this.#isWidespread ||= kinds.size > 1 || inFlight > maxInFlight;
    this.onlyKind = this.#isWidespread ? undefined : (this.onlyKind ?? [...kinds][0]);

    const usualMs = Math.max(0, latencyMs - load.delayMs);
    const tauMs = T.tau + 3 * usualMs;
    const foreseenMs = load.delayMs + (T.pred * 1000 * (inFlight - load.inFlightThen)) / Math.max(1, servedRate, this.#capacity);
    const before = this.#delayMs ?? foreseenMs;
    const delayMs = before + (foreseenMs - before) * Math.min(1, stepMs / (T.smooth + usualMs / 2));
    this.#delayMs = delayMs;
    const pressure = Math.max(
      Math.max(-usualMs, delayMs) / maxDelayMs,
      failedShare > 0 ? failedShare / T.fail : -Infinity,
      maxInFlight < Infinity ? T.ent + 3 * (inFlight / maxInFlight - 1) : -Infinity,
    );
    const isQueued = pressure > T.ent / 2;
    if (isQueued) this.#roomyMs = Math.max(0, this.#roomyMs / 2 - stepMs);
    if (!isQueued && servedRate > 0.85 * this.#capacity) this.#roomyMs += stepMs;
    this.#capacity ||= servedRate;
    if (isQueued) this.#capacity += (servedRate - this.#capacity) * Math.min(1, stepMs / (T.capTau + usualMs));
    else this.#capacity = Math.max(this.#capacity, Math.min(servedRate, load.sentRate));
    const isCollapsed = this.#capacity < 0.5 * Math.max(this.#proven, this.#peak);
    const boost = isCollapsed ? Math.min(4, (this.#roomyMs / (3000 + 3 * usualMs)) ** 3) : Math.min(0.5, (this.#roomyMs / (T.grow + 3 * usualMs)) ** 3);
    const rateFor = (borne: number, floor: number, tau = tauMs) =>
      Math.max(T.minRate, 0.1 * this.#proven, this.#capacity * Math.max(shadow ? 1 : floor, 1 + ((borne - pressure) * maxDelayMs) / tau + boost));

    const insiders = line.rateBefore(placeOf("waiting", 0));
    const seniors = line.rateBefore(placeOf("regular", this.sinceMs - T.lead - 2 * usualMs));
    const entrants = line.rateBefore(Infinity) - insiders;
    const rate = rateFor(T.ent, 0);
    const left = Math.max(0, rate - insiders);
    let door = this.#door ?? Math.max(T.door0 * this.#capacity, Math.min(left, entrants));
    const gain = Math.max(T.g0, door / Math.max(1e-9, door + insiders));
    door += (left - door) * Math.min(1, ((gain + boost) * stepMs) / (T.door + 3 * usualMs));
    this.#door = door;
    const opening = Math.min(left, door + T.fast * (left - door));

    const isYoung = nowMs - this.sinceMs < T.young + 0.7 * latencyMs;
    const forSeniors = Math.min(seniors, Math.max(isYoung ? 1.5 * this.#proven : 0, rateFor(T.sen, 0.7)));
    const allowed = Math.max(forSeniors, Math.min(insiders, rateFor(T.reg, T.floor, T.regTau * tauMs))) + opening;
    this.#peak = Math.max(this.#peak, this.#capacity);
    const isSqueezed = allowed <= Math.max(1.15 * seniors, 0.5 * this.#peak, 1.2 * T.minRate) || (allowed >= insiders && opening < 0.15 * allowed);
    this.isShut = isSqueezed;
    const place = line.cutoffFor(allowed);
    if (place < Infinity) this.#closedAtMs = nowMs;
    trace.on?.({ seen: load.delayMs, delayMs, failedShare, servedRate, capacity: this.#capacity, rate, insiders, seniors, entrants, door, allowed, usual: usualMs, inFlight, rank: place / 2 ** 44 });
    return place;
  }
}

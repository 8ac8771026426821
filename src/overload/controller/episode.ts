import type { OverloadSettings } from "../../config/overload.ts";
import { placeOf } from "../places.ts";
import type { Line } from "./askers.ts";
import type { Reading } from "./gauge.ts";
import { toward } from "./recent.ts";
import type { Flow } from "./throughput.ts";

/*
 * How much to send an origin that is full. While it has a queue, what it finishes is its capacity. Sending a tenth less
 * than that shortens the queue by 100 ms each second, so the rate is the capacity, less what drains the excess in about
 * `DRAIN_MS`. The constants were tuned in sim/storms, which shows what a change to one does.
 *
 * Pressure is the delay as a share of `maxDelay`. Each group is held to its own, so they are cut one after the other:
 * entrants, who are not in yet; then regulars, the newest first; and last of all seniors, who were in before the trouble.
 */
export const ENTRANTS_PRESSURE = 0.2;
const REGULARS_PRESSURE = 0.9;
const SENIORS_PRESSURE = 3;
/** Shedding this share of the calls is a pressure of 1. */
export const BORNE_FAILED_SHARE = 0.05;

const DRAIN_MS = 1500;
const CAPACITY_MS = 2000;
/** The rate of entrants changes slowly, as each asks for more pages over the next seconds. */
const DOOR_MS = 7000;
/** An origin that has had no queue for this long is tried with this share more than its capacity. */
const [ROOMY_MS, MAX_BOOST] = [8000, 0.3];
/** Trouble shows a while after it begins, so seniors are those who came this long before it showed. */
const SENIORITY_MS = 6000;
/** A pause of this long, as for a restart, turns no senior away. */
const SPARED_MS = 3000;
/** Some work is always sent, as only answers can show that the origin is well again. */
const MIN_RATE = 0.2;
const [EASED_AFTER_MS, OVER_AFTER_MS] = [3000, 10_000];

/** After opening to all has proved a mistake, it is not tried again for this long. */
const WARY_MS = 30_000;

/** `excusedMs` has been taken off the delays. */
export type Load = Reading & Flow & { excusedMs: number };

/** A trial is the guess that the origin is slow and not full. If that is plain, it is sent much more at once. */
export type Trial = "begun" | "plainly begun" | "undone";

/** Rates are work in a second. This is stored, so a release may only add to it. */
export interface EpisodeState {
  sinceMs: number;
  /** What the origin was doing before the trouble. */
  calmRate: number;
  capacity: number;
  /** The rate at which entrants are let in. */
  door?: number;
}

/** One stretch of time in which the origin is full. */
export class Episode {
  readonly state: EpisodeState;
  /** If only one kind of request has been in trouble, nothing else is turned away. */
  onlyKind: string | undefined;
  /** Whether so little is being sent that a queue would have to shrink. */
  isSqueezed = false;
  #isWidespread = false;
  #steppedAtMs: number;
  #pressedAtMs: number;
  #roomyMs = 0;
  #isOpen = false;
  #waryUntilMs = 0;
  #delayMs: number | undefined;

  constructor(state: EpisodeState, nowMs: number) {
    this.state = state;
    this.#steppedAtMs = this.#pressedAtMs = nowMs;
  }

  isPressed(nowMs: number): boolean {
    return nowMs - this.#pressedAtMs < EASED_AFTER_MS;
  }

  /** An episode outlasts its last cutoff, so that a storm which returns is met at once. */
  isOver(nowMs: number): boolean {
    return nowMs - this.#pressedAtMs > OVER_AFTER_MS;
  }

  follow(trial: Trial): void {
    const { state } = this;
    this.#delayMs = undefined;
    this.#roomyMs = trial === "undone" ? 0 : ROOMY_MS;
    if (trial === "undone") Object.assign(state, { capacity: 0, door: undefined });
    if (trial !== "plainly begun") return;
    state.door = 0.5 * state.capacity;
    state.capacity = 1.5 * Math.max(state.capacity, state.calmRate);
  }

  cutoffFor(load: Load, line: Line, settings: OverloadSettings, nowMs: number): number {
    const { state } = this;
    const stepMs = Math.min(1000, nowMs - this.#steppedAtMs);
    this.#steppedAtMs = nowMs;
    this.#followKinds(load, settings);
    // News of a slow origin is old, so each change is spread over a longer time.
    const usualMs = Math.max(0, load.latencyMs - load.delayMs);
    const slowed = (durationMs: number) => durationMs + 3 * usualMs;
    const pressure = this.#pressure(load, settings, usualMs, stepMs);
    const boost = this.#followCapacity(load, pressure, usualMs, stepMs);
    const rateAt = (borne: number, leastShare: number, drainMs = slowed(DRAIN_MS)) => {
      const share = 1 + ((borne - pressure) * settings.maxDelayMs) / drainMs + boost;
      // In shadow mode the queue never drains, so only what is beyond the capacity is counted.
      const least = settings.shadow ? 1 : leastShare;
      return Math.max(MIN_RATE, 0.1 * state.calmRate, state.capacity * Math.max(least, share));
    };

    const oldest = line.rateBefore(placeOf("regular", state.sinceMs - SENIORITY_MS - 2 * usualMs));
    const isSparing = nowMs - state.sinceMs < SPARED_MS + 0.7 * load.latencyMs;
    // Trouble that grew slowly has let many in before it showed, and they must not all count as seniors.
    // After a pause, those whom it held up all ask at once.
    const seniors = Math.min(oldest, (isSparing ? 2.5 : 1.5) * state.calmRate);
    const regulars = line.rateBefore(placeOf("waiting", 0));
    const forSeniors = isSparing ? seniors : rateAt(SENIORS_PRESSURE, 0.7);
    const forRegulars = rateAt(REGULARS_PRESSURE, 0.3, 0.7 * slowed(DRAIN_MS));
    const inside = Math.max(Math.min(seniors, forSeniors), Math.min(regulars, forRegulars));

    const room = Math.max(0, rateAt(ENTRANTS_PRESSURE, 0) - regulars);
    const door =
      state.door ?? Math.max(0.2 * state.capacity, Math.min(room, line.rateBefore(Infinity) - regulars));
    // The more of the load is regulars', the more each entrant is likely to bring after it.
    const gain = Math.max(0.15, door / (door + regulars + MIN_RATE)) + boost;
    // It closes faster than it opens, unless the queue is so long that something else must have made it.
    const haste = pressure > 2 * ENTRANTS_PRESSURE && pressure < 2 ? 4 : 1;
    state.door = toward(door, room, haste * gain * stepMs, slowed(DOOR_MS));
    const entering = Math.min(room, state.door + Math.max(0.15, boost) * (room - state.door));

    const allowed = inside + entering;
    const isDoorShut = inside === regulars && entering < 0.15 * allowed;
    this.isSqueezed = isDoorShut || allowed <= Math.max(1.15 * seniors, 1.2 * MIN_RATE);
    if (this.#hasRecovered(load, line.rateBefore(Infinity), settings, nowMs)) return Infinity;
    const place = line.cutoffFor(allowed);
    if (place < Infinity || pressure > 1) this.#pressedAtMs = nowMs;
    return place;
  }

  /**
   * The capacity that was measured during an outage or a slowdown says nothing of the origin afterwards. So once it
   * answers as on a calm day, and is asked for not much more than on one or for well under its capacity, everybody is
   * let in.
   */
  #hasRecovered(load: Load, askedRate: number, settings: OverloadSettings, nowMs: number): boolean {
    const { maxDelayMs, maxInFlight = Infinity } = settings;
    const [borneMs, factor] = this.#isOpen ? [2 * ENTRANTS_PRESSURE * maxDelayMs, 3] : [0, 2];
    const isWell =
      load.isAnswering && load.delayMs + load.excusedMs <= borneMs && load.inFlight <= maxInFlight;
    if (this.#isOpen && !isWell) this.#waryUntilMs = nowMs + WARY_MS;
    const bearableRate = factor * Math.max(this.state.calmRate, 0.35 * this.state.capacity);
    this.#isOpen = isWell && askedRate <= bearableRate && nowMs >= this.#waryUntilMs;
    return this.#isOpen;
  }

  #followKinds({ troubled, inFlight }: Load, { maxInFlight = Infinity }: OverloadSettings): void {
    const kind = this.onlyKind ?? troubled[0]?.kind;
    this.#isWidespread ||= inFlight > maxInFlight || troubled.some((call) => call.kind !== kind);
    this.onlyKind = this.#isWidespread ? undefined : kind;
  }

  #pressure(
    load: Load,
    { maxDelayMs, maxInFlight }: OverloadSettings,
    usualMs: number,
    stepMs: number,
  ): number {
    // Answers tell of the queue that their calls met. What has joined it since makes the next call wait that much longer.
    const callMs = 1000 / Math.max(MIN_RATE, load.servedRate, this.state.capacity);
    // Long polls are under way too, and in no queue. If they are most of the calls, the growth is mostly theirs.
    const queuedShare = Math.min(1, (3 * load.latencyMs) / callMs / Math.max(1, load.inFlight - load.growth));
    // While nothing is let in, no answer corrects the last. But a call cannot wait for more than is there before it.
    const foreseenMs = Math.min(
      load.delayMs + 0.8 * queuedShare * load.growth * callMs,
      1.5 * load.inFlight * callMs,
    );
    this.#delayMs = toward(this.#delayMs ?? foreseenMs, foreseenMs, stepMs, 300 + usualMs / 2);
    return Math.max(
      Math.max(-usualMs, this.#delayMs) / maxDelayMs,
      load.failedShare > 0 ? load.failedShare / BORNE_FAILED_SHARE : -Infinity,
      maxInFlight ? ENTRANTS_PRESSURE + 4 * (load.inFlight / maxInFlight - 1) : -Infinity,
    );
  }

  /** Returns how much more than its capacity the origin should be tried with, as a share of that. */
  #followCapacity({ servedRate, sentRate }: Load, pressure: number, usualMs: number, stepMs: number): number {
    const { state } = this;
    state.capacity ||= servedRate;
    if (pressure > ENTRANTS_PRESSURE / 2) {
      state.capacity = toward(state.capacity, servedRate, stepMs, CAPACITY_MS + usualMs);
      this.#roomyMs = Math.max(0, this.#roomyMs / 2 - stepMs);
    } else {
      if (servedRate > 0.85 * state.capacity) this.#roomyMs += stepMs;
      // The end of a queue may be finished all at once, so only what was sent as fast counts.
      state.capacity = Math.max(state.capacity, Math.min(servedRate, sentRate));
    }
    return Math.min(MAX_BOOST, (this.#roomyMs / (ROOMY_MS + 3 * usualMs)) ** 3);
  }
}

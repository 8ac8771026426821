import type { OverloadSettings } from "../../config/overload.ts";
import type { Load } from "./episode.ts";
import type { Seen } from "./gauge.ts";
import { toward } from "./recent.ts";

/** An origin that sheds this share of its calls is full. */
export const FULL_FAILED_SHARE = 0.15;
const MIN_VISITORS = 3;
/** With less work than this a second, there is nobody to turn away. */
const MIN_RATE = 0.5;
/** On a busy site this many steps take about half a minute. */
const CALM_STEPS = 150;
/** Trouble with one kind of request is given this long to show in the others, if any were asked for lately. */
const SPREAD_MS = 15_000;
/** This many of the latest good calls show which kind is most of the site. */
const LATELY = 20;
/** Another kind that is answered in time meanwhile shows, for this long, that the origin has room. */
const WITNESS_MS = 60_000;

/** Watches an origin that is well, and decides when it has become full. Every doubt counts against that. */
export class Onset {
  /** The work that the origin has been doing each second, on average. */
  calmRate = 0;
  #steps = 0;
  /** The newest call that went well, and the newest of another kind than that. */
  #witnesses: Seen[] = [];
  /** The latest calls that went well, the newest first. */
  #lately: Seen[] = [];
  #troubleSinceMs: number | undefined;

  /** `isKnown` says whether what is usual has been learnt for the calls that are late. */
  isFull(
    load: Load,
    isKnown: boolean,
    { maxDelayMs, maxInFlight = Infinity }: OverloadSettings,
    nowMs: number,
  ): boolean {
    const { troubled, sentRate } = load;
    this.#steps++;
    this.calmRate = toward(
      this.calmRate,
      Math.min(sentRate, load.servedRate),
      1,
      Math.min(this.#steps, CALM_STEPS),
    );
    const calls = [...load.well, ...this.#witnesses].sort((a, b) => b.beganAtMs - a.beganAtMs);
    const [newest] = calls;
    this.#witnesses = [newest ?? [], calls.find(({ kind }) => kind !== newest?.kind) ?? []].flat();
    const upToMs = this.#lately[0]?.beganAtMs ?? -Infinity;
    this.#lately = [...calls.filter(({ beganAtMs }) => beganAtMs > upToMs), ...this.#lately].slice(0, LATELY);
    if (load.inFlight > maxInFlight) return true;

    const isShedding = load.failedShare > FULL_FAILED_SHARE;
    const isWidelyFelt = new Set(troubled.map(({ visitor }) => visitor)).size >= MIN_VISITORS;
    if (!(isShedding || load.delayMs > maxDelayMs) || !isWidelyFelt || sentRate < MIN_RATE) {
      this.#troubleSinceMs = undefined;
      return false;
    }
    const firstAtMs = Math.min(...troubled.map(({ beganAtMs }) => beganAtMs));
    // A new controller may take slow pages for late ones. But no call overtakes those that wait in a queue.
    const overtakes = ({ beganAtMs, latencyMs }: Seen) =>
      beganAtMs > firstAtMs && latencyMs < load.latencyMs / 3;
    if (!isKnown && !isShedding && load.well.some(overtakes)) return false;

    const kinds = new Set(troubled.map(({ kind }) => kind));
    const witnessAtMs = this.#witnesses.find(({ kind }) => !kinds.has(kind))?.beganAtMs ?? -Infinity;
    if (kinds.size > 1 || nowMs - witnessAtMs > WITNESS_MS) return true;
    this.#troubleSinceMs ??= firstAtMs;
    // If the kind is most of the site, it is no use waiting to hear of the others.
    const isMostOfSite =
      this.#lately.filter(({ kind }) => kinds.has(kind)).length > 0.75 * this.#lately.length;
    return witnessAtMs < this.#troubleSinceMs && (isMostOfSite || nowMs > this.#troubleSinceMs + SPREAD_MS);
  }
}

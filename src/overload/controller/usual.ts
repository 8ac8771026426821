import { BoundedMap } from "../../limiter/bounded-map.ts";
import { formIn, PAGE } from "../kinds.ts";
import type { CallSample } from "../protocol.ts";
import { quantileOf } from "./recent.ts";

const KNOWN_KINDS = 500;
const FIRST_ANSWERS = 11;
const BATCH = { minSize: 5, maxSize: 32, durationMs: 3000 };
/** A queue takes a while to show, so a batch of answers is trusted only once this long has passed without one. */
const TRUSTED_AFTER_MS = 10_000;
/** Before a site's pages are known, none is expected to take longer than this. */
const LONGEST_PAGE_MS = 5000;
/** A kind that takes longer than this on a good day, such as a long poll, can tell nothing of a queue. */
const LONGEST_JUDGED_MS = 10_000;
/** When all of a kind's answers get slower, that may be a queue. So what is usual then takes this long to double. */
const DOUBLING_MS = 10 * 60_000;

interface Known {
  quickestMs: number;
  /** Nearly all answers come within this time. */
  usualMs: number;
}

interface Kind {
  /** The answers to its earliest calls, which stand in until more is known. If a storm came with them, they led it. */
  first: { beganAtMs: number; durationMs: number }[];
  batch?: { fromMs: number; untilMs: number; durationsMs: number[] };
  known?: Known;
}

/** How long each kind of request takes while the origin has room. All pages are also learnt together, as `PAGE`. */
export class Usual {
  readonly #kinds = new BoundedMap<string, Kind>(KNOWN_KINDS);

  /** A new kind of page is taken to be like the others. Of any other request nothing is assumed. */
  knownMs(name: string): number | undefined {
    const known =
      this.#kinds.get(name)?.known ?? (formIn(name) === PAGE ? this.#kinds.get(PAGE)?.known : undefined);
    return known?.usualMs;
  }

  /** The longest that a call may take on a good day, with a margin for doubt. A kind that is not judged has `Infinity`. */
  longestMs(name: string): number {
    const [isPage, knownMs] = [formIn(name) === PAGE, this.knownMs(name)];
    if (knownMs !== undefined) return knownMs > LONGEST_JUDGED_MS ? Infinity : 1.25 * knownMs;
    const firstMs = this.#kinds.get(isPage ? PAGE : name)?.first.map(({ durationMs }) => durationMs);
    const guessMs = 1.8 * (quantileOf(firstMs ?? [], 0.5) ?? Infinity);
    if (isPage) return Math.min(guessMs, LONGEST_PAGE_MS);
    return guessMs > LONGEST_JUDGED_MS ? Infinity : guessMs;
  }

  hear(calls: CallSample[], isWell: boolean, nowMs: number): void {
    for (const { kind: name, ageMs, durationMs, isFailed } of calls) {
      if (durationMs === undefined || isFailed) continue;
      for (const each of formIn(name) === PAGE ? [PAGE, name] : [name]) {
        const kind = this.#kinds.keep(each, () => ({ first: [] }));
        if (!kind.known) kind.first = earliestOf([...kind.first, { beganAtMs: nowMs - ageMs, durationMs }]);
        // At first only the quick answers have come, and a batch of those would mislead.
        const readyAtMs = (kind.first[0]?.beganAtMs ?? 0) + Math.min(LONGEST_JUDGED_MS, this.longestMs(each));
        if (isWell && nowMs >= readyAtMs) learn(kind, durationMs, nowMs);
      }
    }
  }

  /** After an episode, whatever was not trusted before it may have been its queue. */
  forgetUntrusted(): void {
    for (const [name, kind] of this.#kinds) {
      if (!kind.known) this.#kinds.delete(name);
      kind.batch = undefined;
    }
  }
}

const earliestOf = (answers: Kind["first"]) =>
  answers.sort((a, b) => a.beganAtMs - b.beganAtMs).slice(0, FIRST_ANSWERS);

function learn(kind: Kind, durationMs: number, nowMs: number): void {
  kind.batch ??= { fromMs: nowMs, untilMs: nowMs, durationsMs: [] };
  const { fromMs, untilMs, durationsMs } = kind.batch;
  const size = durationsMs.length;
  if (size < BATCH.minSize || (size < BATCH.maxSize && nowMs < fromMs + BATCH.durationMs)) {
    durationsMs.push(durationMs);
    kind.batch.untilMs = nowMs;
  } else if (nowMs >= untilMs + TRUSTED_AFTER_MS) {
    kind.known = knownAfter(kind.known, durationsMs, nowMs - fromMs);
    kind.batch = undefined;
  }
}

function knownAfter(before: Known | undefined, durationsMs: number[], spanMs: number): Known {
  const quickestMs = Math.min(...durationsMs);
  // A small batch is likely to have missed the slow answers.
  const usualMs = (quantileOf(durationsMs, 0.95) as number) * (1 + 1.5 / durationsMs.length);
  if (!before) return { quickestMs, usualMs };
  const growth = 2 ** (spanMs / DOUBLING_MS);
  const mayBeQueued = quickestMs > 2 * before.quickestMs + 50;
  return {
    quickestMs: Math.min(quickestMs, growth * (before.quickestMs + 1)),
    usualMs: Math.max(
      0.8 * before.usualMs,
      Math.min(usualMs, mayBeQueued ? growth * before.usualMs : Infinity),
    ),
  };
}

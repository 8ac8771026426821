import { BoundedMap } from "../limiter/bounded-map.ts";
import { formIn, PAGE } from "./kinds.ts";
import { quantileOf } from "./recent.ts";

const KNOWN_KINDS = 500;
/** A queue takes a while to show, so answers are learnt from only once this long has passed without one. */
const TRUSTED_AFTER_MS = 10_000;
const [BATCH_SIZE, BATCH_MS] = [32, 3000];
const FIRST_ANSWERS = 5;
/** Before a site's pages are known, none is expected to take longer than this. */
const LONGEST_PAGE_MS = 5000;
/** A kind that takes longer than this on a good day, such as a long poll, can tell nothing of a queue. */
const LONGEST_JUDGED_MS = 10_000;
/** When all of a kind's answers get slower, that may be a queue. So what is usual takes this long to double. */
const DOUBLING_MS = 10 * 60_000;

interface Kind {
  /** The slowest of its first answers. It stands in until more is known. */
  first: { beganAtMs: number; durationMs: number }[];
  /** The answers that are waiting to be trusted. */
  batch?: { fromMs: number; untilMs: number; durationsMs: number[] };
  /** Its quickest answer, and the time in which nine of ten come. */
  known?: { quickestMs: number; usualMs: number };
}

/** How long each kind of request takes while the origin is not full. */
export class Usual {
  readonly #kinds = new BoundedMap<string, Kind>(KNOWN_KINDS);

  /** A kind that is new is taken to be like other pages, if it is a page. Of anything else nothing is assumed. */
  knownMs(name: string): number | undefined {
    const usualMs = this.#kinds.get(name)?.known?.usualMs;
    return usualMs === undefined && name !== PAGE && formIn(name) === PAGE ? this.knownMs(PAGE) : usualMs;
  }

  /** The longest that a call may take on a good day. It is `Infinity` for a kind that is not judged. */
  longestMs(name: string): number {
    const [isPage, knownMs] = [formIn(name) === PAGE, this.knownMs(name)];
    if (knownMs !== undefined) return knownMs > LONGEST_JUDGED_MS ? Infinity : 1.25 * knownMs;
    const first = this.#kinds.get(isPage ? PAGE : name)?.first;
    // The first answers to arrive are the quick ones.
    return Math.min(2.5 * (quantileOf(first?.map(({ durationMs }) => durationMs) ?? [], 0.5) ?? Infinity), isPage ? LONGEST_PAGE_MS : Infinity);
  }

  learn(name: string, beganAtMs: number, durationMs: number, nowMs: number): void {
    if (name !== PAGE && formIn(name) === PAGE) this.learn(PAGE, beganAtMs, durationMs, nowMs);
    const kind = this.#kinds.keep(name, () => ({ first: [] }));
    if (!kind.known) kind.first = [...kind.first, { beganAtMs, durationMs }].sort((a, b) => a.beganAtMs - b.beganAtMs).slice(0, 11);
    if (!kind.known && nowMs < (kind.first[0]?.beganAtMs ?? 0) + Math.min(LONGEST_JUDGED_MS, this.longestMs(name))) return;
    kind.batch ??= { fromMs: nowMs, untilMs: nowMs, durationsMs: [] };
    const { batch } = kind;
    const size = batch.durationsMs.length;
    if (size < FIRST_ANSWERS || (size < BATCH_SIZE && nowMs < batch.fromMs + BATCH_MS)) {
      batch.durationsMs.push(durationMs);
      batch.untilMs = nowMs;
    } else if (nowMs >= batch.untilMs + TRUSTED_AFTER_MS) {
      kind.known = knownAfter(kind.known, batch.durationsMs, nowMs - batch.fromMs);
      kind.batch = undefined;
    }
  }

  /** The origin is full, so what has not been trusted yet may have been a queue. */
  distrust(): void {
    for (const [name, kind] of this.#kinds) {
      if (!kind.known) this.#kinds.delete(name);
      kind.batch = undefined;
    }
  }
}

function knownAfter(before: Kind["known"], durationsMs: number[], spanMs: number): Kind["known"] {
  const quickestMs = Math.min(...durationsMs);
  const usualMs = (quantileOf(durationsMs, 0.95) as number) * (1 + 1.5 / durationsMs.length);
  if (!before) return { quickestMs, usualMs };
  const growth = 2 ** (spanMs / DOUBLING_MS);
  const mayBeQueued = quickestMs > 2 * before.quickestMs + 50;
  return {
    quickestMs: Math.min(quickestMs, growth * (before.quickestMs + 1)),
    // One batch may happen to have no slow answer, so the figure falls only part of the way.
    usualMs: Math.max(
      0.8 * before.usualMs,
      mayBeQueued ? Math.min(usualMs, growth * before.usualMs) : usualMs,
    ),
  };
}

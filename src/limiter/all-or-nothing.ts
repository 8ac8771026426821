import { waitUntil } from "cloudflare:workers";
import { sleep, systemClock } from "../clock.ts";
import { type Check, isGranted, type Ruling } from "./check.ts";
import type { Decider } from "./decider.ts";

interface Options {
  /** Wait out reservations here, and give everything back if the signal aborts meanwhile. */
  hold?: { signal?: AbortSignal };
}

/** How long a request may wait to learn whether the attempts before it will be given back. */
const MAX_PENDING_MS = 10_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

/** In the order in which each key first appears. */
export function byKey<C extends Check>(checks: C[]): Map<string, C[]> {
  return Map.groupBy(checks, ({ key }) => key);
}

/**
 * Asks each key in turn, with one call each. The first refusal stops it, so that later keys are shielded, and
 * the permits already taken are given back. Returns the rulings of the keys that were asked.
 */
export function decideInTurn<C extends Check>(
  decider: Decider,
  checks: C[],
  options: Options = {},
): Promise<Ruling<C>[]> {
  const groups = byKey(checks);
  const mayHold =
    options.hold !== undefined && checks.some(({ maxWaitMs, provisional }) => maxWaitMs > 0 || provisional);
  const [first] = groups;
  if (first && groups.size === 1 && !mayHold) return decider.decide(...first, "final");
  // A flood on a spent key should not take and give back permits of the keys before it.
  for (const group of groups) {
    const recalled = decider.recall(...group);
    if (recalled) return Promise.resolve(recalled);
  }
  const rulings = decideGroups(decider, groups, options);
  // A caller that disconnects must not cut the giving back short.
  waitUntil(rulings.catch(() => {}));
  return rulings;
}

/** Releases granted rulings, with one call for each key that needs one. */
export async function releaseAll<C extends Check>(
  decider: Decider,
  rulings: Ruling<C>[],
  refundOf: (check: C) => number,
): Promise<void> {
  const groups = Map.groupBy(rulings, ({ check }) => check.key);
  await Promise.all(Array.from(groups, ([key, group]) => decider.release(key, group, refundOf)));
}

async function decideGroups<C extends Check>(
  decider: Decider,
  groups: Map<string, C[]>,
  { hold }: Options,
): Promise<Ruling<C>[]> {
  const rulings: Ruling<C>[] = [];
  const giveBack = () => releaseAll(decider, rulings, ({ cost }) => cost);
  try {
    for (const [key, checks] of groups) {
      const group = await decideOnceSettled(decider, key, checks, hold?.signal);
      rulings.push(...group);
      if (!isGranted(group)) break;
      const waitMs = Math.max(...group.map(({ decision }) => decision.waitMs));
      if (hold && waitMs > 0) await sleep(systemClock, waitMs, hold.signal);
    }
  } catch (error) {
    await giveBack();
    throw error;
  }
  if (!isGranted(rulings)) await giveBack();
  return rulings;
}

/**
 * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as
 * they may all fail, and should not be refused, as they may all be right. So it asks again until that is known.
 */
async function decideOnceSettled<C extends Check>(
  decider: Decider,
  key: string,
  checks: C[],
  signal: AbortSignal | undefined,
): Promise<Ruling<C>[]> {
  for (let waitedMs = 0; ; ) {
    const rulings = await decider.decide(key, checks, "undoable");
    const isSettled =
      isGranted(rulings) || rulings.some(({ decision, isPending }) => !decision.allowed && !isPending);
    if (isSettled || waitedMs >= MAX_PENDING_MS) return rulings;
    // The pauses are uneven, so that requests which came together do not all ask together.
    const pauseMs = Math.min(FIRST_PAUSE_MS + waitedMs, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
    await sleep(systemClock, pauseMs, signal);
    waitedMs += pauseMs;
  }
}

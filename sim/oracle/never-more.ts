import type { History, Rate } from "../history.ts";
import { FLEETING_MS } from "../model/leases.ts";
import {
  groupsOf,
  hasFault,
  leaseOf,
  ownerOf,
  type Story,
  settledMs,
  type Use,
  type Violation,
} from "./stories.ts";

/** Waits are rounded up to whole milliseconds, at the object and in the Worker. */
const ROUNDING_MS = 2;

/** Permits that reached the origin. They must have been counted at some moment from `earliestMs` to `latestMs`. */
interface Arrival {
  use: Use;
  rate: Rate;
  permits: number;
  earliestMs: number;
  latestMs: number;
}

/**
 * Guarantee 1: never more than the limit, as the origin sees it. A request may be counted sooner than it arrives
 * by the time that its calls took, but not by the time for which it was held.
 */
export function* neverMore(story: Story, history: History): Generator<Violation> {
  const wayOfCounting = ({ use, rate }: Arrival) =>
    [rate.algorithm, rate.scope, rate.periodMs, rate.maxBurstMs, rate.warmupMs, ownerOf(use, rate)].join();
  for (const arrivals of groupsOf(arrivalsOf(story, history), wayOfCounting)) {
    const excess = findExcess(arrivals, story, history);
    if (excess) yield excess;
  }
}

/** Only `onError` may let more through, and only when something was really wrong with the object. */
export function* degradedOnlyByFaults(story: Story, history: History): Generator<Violation> {
  for (const { decision, request } of story.uses) {
    // A flood may be refused without asking, for whatever reason its isolate knows of.
    if (
      !decision?.degraded ||
      decision.reason === "overloaded" ||
      (decision.reason && request.kind === "flood")
    )
      continue;
    const violation = { key: story.key, requests: [request] };
    if (!hasFault(story, history, request.startMs, request.endMs ?? Infinity))
      return yield { ...violation, message: "a decision is degraded, although the object was healthy" };
    if (decision.allowed && story.policy.onError === "deny")
      return yield { ...violation, message: 'a degraded decision grants under onError = "deny"' };
  }
}

/** Whether a repeat may have taken up what `onError` granted to an earlier try, whose caller left before it heard so. */
function mayRepeatDegraded({ decision, request }: Use, story: Story, history: History): boolean {
  if (!decision?.replayed || story.policy.onError === "deny") return false;
  return story.uses.some(
    ({ request: tried, decision: heard }) =>
      tried.id === request.id &&
      tried.startMs <= (request.endMs ?? Infinity) &&
      (!heard || heard.degraded) &&
      hasFault(story, history, tried.startMs, tried.endMs ?? Infinity),
  );
}

function arrivalsOf(story: Story, history: History): Arrival[] {
  const { uses, policy } = story;
  const arrivals: Arrival[] = [];
  const firstTriesMs = new Map<string | undefined, number>();
  const settledCosts = new Map(
    uses
      .filter(({ request, finalCost }) => request.id && finalCost !== undefined)
      .map(({ request, finalCost }) => [request.id, finalCost]),
  );
  const forwarded = uses.filter(({ request }) => request.outcome === "forwarded");
  for (const { request } of uses.toReversed()) firstTriesMs.set(request.id, request.startMs);

  // A job reaches the origin once, when the first of its tries is granted.
  const doneIds = new Set<string>();
  for (const use of forwarded.sort((a, b) => (a.request.endMs ?? 0) - (b.request.endMs ?? 0))) {
    const { request, cost } = use;
    const finalCost = settledCosts.get(request.id) ?? use.finalCost ?? cost;
    // A repeat is answered under today's rate, but was granted under the first try's, which nobody may have heard.
    const rate = use.decision?.replayed && policy.rates.length > 1 ? undefined : use.rate;
    if (request.id !== undefined && doneIds.size === doneIds.add(request.id).size) continue;
    // A repeat with no wait takes up a grant that came due earlier, as long ago as the first try.
    const isLateRepeat = use.decision?.replayed && request.heldMs === 0;
    const earliestMs = isLateRepeat
      ? (firstTriesMs.get(request.id) as number)
      : request.startMs + request.heldMs;
    const permits = Math.min(cost, finalCost);
    if (rate && permits > 0 && !mayRepeatDegraded(use, story, history))
      arrivals.push({ use, rate, permits, earliestMs, latestMs: request.endMs as number });
  }
  return arrivals;
}

/** Tries every span from one arrival's earliest time to another's latest. The arrivals are ordered by the latter. */
function findExcess(arrivals: Arrival[], story: Story, history: History): Violation | undefined {
  // Between rates that count alike, the loosest is the promise. Any rate that the policy ever has may have refilled it.
  const { rate: example } = arrivals[0] as Arrival;
  const rate = loosest(example, story.policy.rates);
  const slackMs = history.skewMs + ROUNDING_MS / 2;
  // A lease that was taken before a reset may be used after it, and an overdraft be charged to neither side of it.
  const resets = story.changes.filter(({ op }) => op === "reset");
  const outlastsMs = story.policy.leaseMs + (story.policy.overdraft > 0 ? history.longestCallMs : 0);
  const overdraft = overdraftOf(story);
  const crashesMs = story.faults.filter(({ isCrash }) => isCrash).map(({ atMs }) => atMs);

  for (const fromMs of new Set(arrivals.map(({ earliestMs }) => earliestMs))) {
    let [permits, largest, firstAskedMs] = [0, 0, Infinity];
    const overdrawers = new Set<string>();
    for (const arrival of arrivals) {
      if (arrival.earliestMs < fromMs) continue;
      const toMs = arrival.latestMs;
      firstAskedMs = Math.min(firstAskedMs, arrival.use.request.startMs, fromMs);
      if (
        resets.some(
          (reset) => reset.startMs <= toMs && settledMs(reset, history) + outlastsMs >= firstAskedMs,
        )
      )
        break;
      permits += arrival.permits;
      largest = Math.max(largest, arrival.permits);
      if (overdraft > 0 && arrival.use.decision?.estimated) overdrawers.add(leaseOf(arrival.use));
      const crashes = crashesMs.filter((atMs) => atMs >= fromMs && atMs <= toMs).length;
      const most = mostWithin(
        widened(rate, overdraft * overdrawers.size + crashes * mostForgotten(rate, story)),
        fromMs - slackMs,
        toMs + slackMs,
        largest,
      );
      if (permits <= most + 1e-6) continue;
      const shown = arrivals.filter(({ earliestMs, latestMs }) => earliestMs >= fromMs && latestMs <= toMs);
      return {
        message: `${permits} permits of "${story.name}" reached the origin within ${toMs - fromMs} ms, and ${JSON.stringify(rate)} allows ${Math.floor(most)}`,
        key: story.key,
        requests: shown.map(({ use }) => use.request),
      };
    }
  }
  return undefined;
}

/** How much each isolate may add to the limit. One that has a key to itself adds nothing, as it knows all that is spent. */
function overdraftOf({ uses, policy, changes }: Story): number {
  const isAlone = policy.rates.length === 1 && new Set(uses.map(leaseOf)).size === 1;
  // An isolate that has not heard of a new rate overdraws under the old one.
  return isAlone ? 0 : policy.overdraft * (1 + 2 * changes.filter(({ op }) => op === "setRate").length);
}

/** A crash may forget what was overdrawn and would have been back within ten seconds. */
function mostForgotten({ algorithm, limit, periodMs }: Rate, { policy }: Story): number {
  if (policy.overdraft === 0) return 0;
  if (algorithm === "token-bucket") return (limit * FLEETING_MS) / periodMs;
  return periodMs <= FLEETING_MS ? limit : 0;
}

function widened(rate: Rate, permits: number): Rate {
  if (permits === 0) return rate;
  return rate.burst ? { ...rate, burst: rate.burst + permits } : { ...rate, limit: rate.limit + permits };
}

function loosest(example: Rate, rates: Rate[]): Rate {
  const { algorithm, scope, periodMs, maxBurstMs, warmupMs } = example;
  const alike = rates.filter((rate) => rate.algorithm === algorithm && rate.scope === scope);
  if (algorithm === "smooth") {
    const sameStore = alike.filter((rate) => rate.maxBurstMs === maxBurstMs && rate.warmupMs === warmupMs);
    return sameStore.reduce((a, b) => (a.limit / a.periodMs >= b.limit / b.periodMs ? a : b));
  }
  const samePeriod = alike.filter((rate) => rate.periodMs === periodMs);
  const most = (field: "limit" | "burst") => Math.max(...samePeriod.map((rate) => rate[field] ?? 0));
  return { ...example, limit: most("limit"), burst: most("burst") || undefined };
}

/** What docs/algorithms.md says that each algorithm never exceeds, from one instant to another inclusive. */
function mostWithin(rate: Rate, fromMs: number, toMs: number, largestGrant: number): number {
  const { algorithm, limit, periodMs, burst = 0, maxBurstMs = 0 } = rate;
  const spanMs = toMs - fromMs;
  if (algorithm === "token-bucket") return burst + (limit * spanMs) / periodMs;
  if (algorithm === "smooth") return (limit * (maxBurstMs + spanMs)) / periodMs + largestGrant;
  if (algorithm === "sliding-window") return limit * (Math.floor(spanMs / periodMs) + 1);
  return limit * (Math.floor(toMs / periodMs) - Math.floor(fromMs / periodMs) + 1);
}

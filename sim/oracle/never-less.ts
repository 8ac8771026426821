import type { History, Rate, Request } from "../history.ts";
import { hasFault, ownerOf, type Story, type Use, type Violation } from "./stories.ts";

/** A Worker may repeat a refusal for this long after the object has changed. */
export const STALE_MS = 1000;
/** An overdraft may wait this long to be told of. */
const GATHER_MS = 1000;
/** A flood's refusals are all alike, so this many of a story's are enough to judge. */
const SAMPLE_SIZE = 40;

/** Permits that may have been counted, as late as they may have been. */
interface Suspect {
  permits: number;
  latestMs: number;
}

/**
 * Guarantee 2: never less without cause. A refusal has a cause if the limit would be reached with every doubt
 * settled against the caller. Policies whose rate changes are left to guarantee 1.
 */
export function* neverLess(story: Story, history: History): Generator<Violation> {
  const [rate, ...others] = story.policy.rates;
  if (!rate || others.length > 0) return;
  const refusals = story.uses.filter(
    (use) => use.rate && use.decision?.reason === "limited" && !mayHaveLostTabs(story, history, use.request),
  );
  const stride = Math.ceil(refusals.length / SAMPLE_SIZE);

  for (const refusal of refusals.filter((_, index) => index % stride === 0)) {
    const { startMs, endMs = Infinity } = refusal.request;
    const earlier = story.uses.filter(
      (use) =>
        use !== refusal && use.request.startMs <= endMs && ownerOf(use, rate) === ownerOf(refusal, rate),
    );
    // Nobody may overtake a waiter, whatever is left.
    if (
      earlier.some((use) => use.maxWaitMs > 0 && lastMsOf(use.request, story, history) >= startMs - STALE_MS)
    ) {
      if (refusal.maxWaitMs === 0 || refusal.request.parts.length > 1) continue;
    }
    const suspects = earlier.flatMap((use) => suspectOf(use, rate, startMs, story, history));
    // Up to half of the capacity may lie unused in other isolates, until a term after the last grant there.
    if (mayBeLeased(refusal.request, story, history))
      suspects.push({ permits: capacityOf(rate) / 2, latestMs: endMs });
    for (const { atMs, isCrash } of story.faults) {
      // A crash may cost a tenth of the capacity, charged as late as the end of the credit's ten seconds.
      if (isCrash && atMs <= endMs)
        suspects.push({ permits: capacityOf(rate) / 10, latestMs: atMs + 10_000 });
    }
    if (isFull(rate, suspects, refusal.cost, startMs, history.skewMs)) continue;
    const requests = [
      ...earlier.filter(({ decision }) => decision?.allowed !== false).slice(-10),
      refusal,
    ].map(({ request }) => request);
    return yield {
      message: `"${story.name}" refused although ${JSON.stringify(rate)} had room`,
      key: story.key,
      requests,
    };
  }
}

/** A fault may cost a whole lease or charge an overdraft twice, and the death of an isolate loses what it held. */
function mayHaveLostTabs(
  { policy, faults, uses }: Story,
  { deaths }: History,
  { endMs = Infinity }: Request,
): boolean {
  if (policy.leaseMs + policy.overdraft === 0) return false;
  const wasUsed = (isolate: number) => uses.some(({ request }) => request.isolate === isolate);
  return (
    faults.some(({ atMs }) => atMs <= endMs) ||
    deaths.some(({ atMs, isolate }) => atMs <= endMs && wasUsed(isolate))
  );
}

/** Whether some isolate may have held a lease while this request was decided. */
export function mayBeLeased({ startMs, endMs = Infinity }: Request, story: Story, history: History): boolean {
  const mayHold = ({ decision, request }: Use) =>
    (!decision?.reason || decision.degraded) &&
    request.startMs <= endMs &&
    chargedByMs(request, story, history) + STALE_MS >= startMs;
  return story.policy.leaseMs > 0 && story.uses.some(mayHold);
}

/** What an isolate grants by itself is charged when it tells of its overdraft, or hands in its lease. */
function chargedByMs(request: Request, story: Story, history: History): number {
  const { leaseMs, overdraft } = story.policy;
  const delayMs = leaseMs + overdraft > 0 ? leaseMs + GATHER_MS + 2 * history.roundTripMs : 0;
  return lastMsOf(request, story, history) + delayMs;
}

/** A request's calls may take effect this late, and its reservations may be due this late. */
export function lastMsOf(request: Request, story: Story, history: History): number {
  const { startMs, outcome, closedMs, parts } = request;
  const isSure = closedMs !== undefined && !hasFault(story, history, startMs, closedMs);
  if (isSure && outcome === "forwarded") return closedMs + history.roundTripMs;
  const longestWaitMs = Math.max(...parts.map(({ maxWaitMs }) => maxWaitMs));
  // A request whose isolate died may have gone on for all of its waits, which for a login are ten seconds more.
  return (
    (closedMs ?? startMs + 11_000 + 3 * parts.length * history.longestCallMs) +
    longestWaitMs +
    history.longestCallMs
  );
}

function suspectOf(use: Use, rate: Rate, refusedAtMs: number, story: Story, history: History): Suspect[] {
  const { request, cost, finalCost = cost } = use;
  const { startMs, closedMs, outcome, parts } = request;
  const isSure = closedMs !== undefined && !hasFault(story, history, startMs, closedMs);
  // A grant in an outage is charged when its isolate next gets through, and the call that failed may have spent too.
  if (use.decision?.degraded || (!use.decision && !isSure))
    return [
      {
        permits: 2 * Math.max(cost, finalCost),
        latestMs: Math.max(refusedAtMs, chargedByMs(request, story, history)),
      },
    ];
  // A refusal by this very bucket spends nothing, not even for a moment.
  if (isSure && use.decision?.reason && request.kind !== "visit" && request.kind !== "login") return [];
  // Smooth gives back only what time has not yet paid for, which is too subtle to judge from outside.
  const isGivenBack =
    isSure && closedMs < refusedAtMs - STALE_MS && rate.algorithm !== "smooth" && request.id === undefined;
  const staysOnLeaving = outcome === "left" && use.maxWaitMs === 0 && parts.length > 1;
  const kept = outcome === "forwarded" ? finalCost : staysOnLeaving ? cost : 0;
  const permits = isGivenBack ? kept : Math.max(cost, finalCost);
  return permits > 0 ? [{ permits, latestMs: chargedByMs(request, story, history) }] : [];
}

const capacityOf = ({ algorithm, limit, periodMs, burst = limit, maxBurstMs = 0 }: Rate) =>
  algorithm === "smooth" ? (limit * maxBurstMs) / periodMs : burst;

function isFull(rate: Rate, suspects: Suspect[], cost: number, atMs: number, skewMs: number): boolean {
  const { algorithm, limit, periodMs, warmupMs } = rate;
  const nowMs = atMs - skewMs;
  const since = (fromMs: number) =>
    suspects.reduce((sum, { permits, latestMs }) => (latestMs + skewMs >= fromMs ? sum + permits : sum), 0);
  if (algorithm === "sliding-window") return since(nowMs - periodMs) + cost > limit;
  if (algorithm === "fixed-window") return since(Math.floor(nowMs / periodMs) * periodMs) + cost > limit;

  // A cold limiter takes up to three times as long for a permit.
  const permitsPerMs = limit / periodMs / (warmupMs ? 3 : 1);
  // Smooth grants any cost once it is out of debt, unless permits are set aside for a request that is still waiting.
  const lendsAnyCost = algorithm === "smooth" && suspects.every(({ latestMs }) => latestMs < nowMs);
  const room = capacityOf(rate) - (lendsAnyCost ? 0 : cost);
  let permits = 0;
  return suspects
    .sort((a, b) => b.latestMs - a.latestMs)
    .some((suspect) => {
      permits += suspect.permits;
      return permits - Math.max(0, nowMs - suspect.latestMs - skewMs) * permitsPerMs > room - 1e-6;
    });
}

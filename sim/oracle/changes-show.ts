import type { History, Request } from "../history.ts";
import { lastMsOf, mayBeLeased, STALE_MS } from "./never-less.ts";
import { hasFault, leaseOf, type Story, settledMs, type Use, type Violation } from "./stories.ts";

/** Guarantee 4, for blocks: one binds from when it is acknowledged, whatever is deployed meanwhile. */
export function* blocksBind(story: Story, history: History): Generator<Violation> {
  const { uses, changes, policy } = story;
  const grants = uses.filter(({ rate, request }) => rate && request.outcome === "forwarded");

  const mayBeWaiting = (other: Request, { startMs, endMs = Infinity }: Request) =>
    other.parts.some(({ maxWaitMs }) => maxWaitMs > 0) &&
    other.startMs <= endMs &&
    lastMsOf(other, story, history) >= startMs;

  function* noneWithin(askedMs: number, fromMs: number, durationMs: number, among: Use[], own?: object) {
    // Any other change but a new rate may lift the block, or put a shorter one in its place.
    const lifts = changes.filter(
      (change) => change !== own && change.op !== "setRate" && settledMs(change, history) >= askedMs,
    );
    const untilMs = Math.min(
      askedMs + durationMs - 2 * history.skewMs,
      ...lifts.map(({ startMs }) => startMs),
    );
    const under = among.filter(
      ({ request }) => request.startMs > fromMs && (request.endMs as number) < untilMs,
    );
    // An isolate may use up its lease, and its overdraft once every answer from before the block has come.
    const graceMs = policy.leaseMs + (policy.overdraft > 0 ? history.longestCallMs : 0);
    const overdrawn = new Map<string, number>();
    const grant = under.find((use) => {
      if (!use.decision?.estimated) return true;
      if (use.request.startMs <= fromMs + graceMs) return false;
      const permits = (overdrawn.get(leaseOf(use)) ?? 0) + use.cost;
      overdrawn.set(leaseOf(use), permits);
      return permits > policy.overdraft;
    });
    if (grant)
      yield { message: `"${story.name}" granted under a block`, key: story.key, requests: [grant.request] };
  }

  for (const change of changes) {
    const { op, startMs, endMs, durationMs } = change;
    if (op === "block" && endMs !== undefined) yield* noneWithin(startMs, endMs, durationMs, grants, change);
  }
  for (const { rate, decision, request, client, maxWaitMs } of policy.blockForMs > 0 ? uses : []) {
    const startsBlock =
      rate && decision?.reason === "limited" && (decision.retryAfterMs ?? 0) >= policy.blockForMs;
    if (!startsBlock || request.parts.length > 1) continue;
    // Permits that are set aside, for a lease or for another bucket's queue, refuse but start no block.
    if (mayBeLeased(request, story, history)) continue;
    // Nor does a wait that may be due to leased permits having been charged late.
    if (policy.leaseMs > 0 && (decision.retryAfterMs ?? 0) <= policy.leaseMs + maxWaitMs) continue;
    if (uses.some((use) => use.request.parts.length > 1 && mayBeWaiting(use.request, request))) continue;
    const own = grants.filter((use) => use.client === client && !use.decision?.replayed);
    yield* noneWithin(request.startMs, request.endMs as number, policy.blockForMs, own);
  }
}

/** Guarantee 4, the other way: a block that has ended or been lifted refuses nobody a second later. */
export function* blocksEnd(story: Story, history: History): Generator<Violation> {
  const { uses, changes, policy } = story;
  // Each is a span in which a block may have begun, with how long it would last.
  const blocks = changes
    .filter(({ op }) => op === "block")
    .map((change) => ({
      fromMs: change.startMs,
      toMs: settledMs(change, history),
      durationMs: change.durationMs,
    }));
  for (const { decision, request } of policy.blockForMs > 0 ? uses : []) {
    const isUnsure = !decision || hasFault(story, history, request.startMs, request.endMs ?? Infinity);
    if (!isUnsure && decision.reason !== "limited") continue;
    const toMs = isUnsure ? lastMsOf(request, story, history) : (request.endMs as number);
    blocks.push({ fromMs: request.startMs, toMs, durationMs: policy.blockForMs });
  }
  const lifts = changes.filter(
    ({ op, endMs }) => (op === "unblock" || op === "reset") && endMs !== undefined,
  );

  const isExplained = ({ startMs, endMs = Infinity }: Request) =>
    blocks.some(
      ({ fromMs, toMs, durationMs }) =>
        fromMs <= endMs &&
        toMs + durationMs + 2 * history.skewMs + STALE_MS >= startMs &&
        !lifts.some((lift) => lift.startMs > toMs && (lift.endMs as number) + STALE_MS < startMs),
    );
  // An isolate that cannot reach the object goes by what it last heard.
  const refusal = uses.find(
    ({ decision, request }) => decision?.reason === "blocked" && !decision.degraded && !isExplained(request),
  );
  if (refusal)
    yield {
      message: `"${story.name}" says blocked with no block in force`,
      key: story.key,
      requests: [refusal.request],
    };
}

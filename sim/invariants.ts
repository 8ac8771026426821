import { algorithmOf, countsAlike } from "../src/algorithms/algorithms.ts";
import { type Count, timeOf, windowOf } from "../src/algorithms/count.ts";
import { entries, type GrantLog, permitsAt } from "../src/algorithms/grant-log.ts";
import { MAX_ENDED_WINDOWS, MAX_FORMER_RATES, MAX_LEASES_PER_BUCKET } from "../src/bounds.ts";
import { type Bucket, NO_CLIENT } from "../src/engine/bucket.ts";
import { COMMANDS } from "../src/engine/execute.ts";
import type { KeyState } from "../src/engine/key-state.ts";
import { isHeld } from "../src/engine/leased.ts";
import { ofKind } from "../src/engine/overrides.ts";
import type { BucketDecision, Command, Reply } from "../src/engine/protocol.ts";
import { isBalanced, permitsIn, type TopUp } from "../src/engine/top-ups.ts";

/* What holds of a key's state after every command. Tests and the simulator assert it, and no Worker carries it. */

type Flaws = Generator<string>;
type Handle = (state: KeyState, command: Command, nowMs: number) => Reply;

/**
 * Checks the state after each command that any engine of this process carries out, until the function that it returns
 * is called. `report` should not rely on throwing, as a limiter takes an error for an outage and falls back.
 */
export function watchEngine(report: (flaw: string, nowMs: number) => void): () => void {
  const restorers = Object.values<unknown>(COMMANDS).map((value) => {
    const entry = value as { handle: Handle };
    const { handle } = entry;
    entry.handle = (state, command, nowMs) => {
      // Top-ups are repaid once a command has been handled, so that is seen when the next one begins.
      const unpaid = state.buckets().find((bucket) => !isBalanced(bucket, nowMs));
      if (unpaid)
        report(`"${unpaid.policy}": top-ups have not paid for just what the limit has no room for`, nowMs);
      const reply = handle(state, command, nowMs);
      const [flaw] = [...flawsOfState(state), ...flawsOfReply(reply)];
      if (flaw) report(`${flaw}, after ${JSON.stringify(command)}`, nowMs);
      return reply;
    };
    return () => {
      entry.handle = handle;
    };
  });
  return () => {
    for (const restore of restorers) restore();
  };
}

/** Buckets and pages are immutable, so each is looked at once, however many commands it outlasts. */
const seen = new WeakSet<object>();
const isNew = (part: object) => !seen.has(part) && seen.add(part);

const isCount = (value: number) => Number.isInteger(value) && value >= 0;

function* flawsOfState(state: KeyState): Flaws {
  for (const { policy, topUps } of ofKind(state, "topUps")) {
    if (topUps.length === 0) yield `"${policy}" has an empty list of top-ups`;
    yield* flawsOfTopUps(topUps);
  }
  for (const bucket of state.buckets().filter(isNew))
    for (const flaw of flawsOfBucket(bucket)) yield `"${bucket.policy}": ${flaw}`;
}

function* flawsOfTopUps(topUps: readonly TopUp[]): Flaws {
  for (const [index, [permits, endsAtMs]] of topUps.entries()) {
    if (!isCount(permits) || permits === 0) yield `a top-up holds ${permits} permits`;
    if (index > 0 && (topUps[index - 1]?.[1] ?? Infinity) > (endsAtMs ?? Infinity))
      yield "top-ups are not in the order in which they end";
  }
  if (new Set(topUps.map(([, endsAtMs, id]) => `${endsAtMs} ${id}`)).size < topUps.length)
    yield "top-ups with the same end and id are kept apart";
}

function* flawsOfBucket(bucket: Bucket): Flaws {
  const { client, count, drawn, former, leases } = bucket;
  const counts = [bucket, ...former];
  if (count.rate.scope === "overall" && client !== NO_CLIENT) yield "a client's bucket has an overall rate";
  if (!isCount(drawn)) yield `top-ups paid for ${drawn} permits`;
  if (new Set(counts.map(({ uid }) => uid)).size < counts.length) yield "two counts have one uid";
  if (former.length > MAX_FORMER_RATES) yield `it keeps ${former.length} former counts`;
  for (const one of former) {
    if (!isCount(one.missed)) yield `a former count has missed ${one.missed} permits`;
    if (countsAlike(one.count.rate, count.rate)) yield "a former count was not resumed under its own rate";
  }
  for (const one of counts) yield* flawsOfCount(one.count);

  if (leases.length > MAX_LEASES_PER_BUCKET) yield `it keeps ${leases.length} leases`;
  if (new Set(leases.map(({ id }) => id)).size < leases.length) yield "an isolate has two leases";
  yield* flawsOfLeases(bucket);
  yield* flawsOfWindows(bucket);
}

function* flawsOfWindows(bucket: Bucket): Flaws {
  const { ended = [] } = bucket;
  if (ended.length > MAX_ENDED_WINDOWS) yield `it keeps ${ended.length} windows that have ended`;
  if (ended.some(({ count }) => timeOf(count) >= timeOf(bucket.count))) yield "a window has ended early";
  for (const { topUps, count, drawn } of [bucket, ...ended]) {
    if (!topUps) continue;
    if (!windowOf(count)) yield `a ${count.rate.algorithm} notes top-ups as if it were a window`;
    if (!isCount(topUps.debt)) yield `a window's debt is ${topUps.debt}`;
    if (permitsIn(topUps.paid) > drawn) yield "top-ups have paid for permits that `used` leaves out";
    yield* flawsOfTopUps(topUps.paid);
  }
}

/** Whatever an isolate may still grant by itself is set aside, or somebody else could be granted it too. */
function* flawsOfLeases(bucket: Bucket): Flaws {
  const { rate, rateChanges, queue } = bucket.count;
  const leasedByDueMs = new Map<number, number>();
  for (const lease of bucket.leases) {
    const { lent } = lease;
    if (!lent || !isHeld(bucket, lease)) continue;
    if (!isCount(lent.permits)) yield `a lease holds ${lent.permits} permits`;
    // Under such an algorithm a change of rate charges all that was set aside.
    if (algorithmOf(rate).bringForward && lent.rateChanges !== rateChanges) continue;
    leasedByDueMs.set(lent.dueAtMs, lent.permits + (leasedByDueMs.get(lent.dueAtMs) ?? 0));
  }
  for (const [dueAtMs, leased] of leasedByDueMs) {
    const setAside = permitsAt(queue, dueAtMs);
    if (setAside < leased) yield `${leased} permits are leased, and only ${setAside} are set aside`;
  }
}

function* flawsOfCount(count: Count): Flaws {
  const { rate, meter, queue, vacancies } = count;
  const algorithm = algorithmOf(rate);
  const available = algorithm.available(meter, rate);
  const whenFresh = algorithm.available(algorithm.fresh(rate, meter.atMs), rate);
  if (!Number.isInteger(available) || available > whenFresh)
    yield `${available} permits are available, and a fresh bucket has ${whenFresh}`;
  const window = windowOf(count);
  if (window && !(window.sinceMs <= meter.atMs && meter.atMs < window.endMs))
    yield "a window does not hold its own time";
  for (const log of [meter.log, queue, vacancies]) if (log && isNew(log)) yield* flawsOfLog(log);
  for (const log of [queue, vacancies]) {
    const [first] = entries(log);
    if (first && first[0] <= meter.atMs) yield "a reservation or a vacancy is overdue";
  }
}

/** Adding up a long log after each of its grants would take time with the square of its length. */
const MAX_PAGES_ADDED_UP = 4;

function* flawsOfLog(log: GrantLog): Flaws {
  if ((log.total === 0) !== (log.open.length === 0)) yield "a log's newest page belies its total";
  if (log.sealed.length > MAX_PAGES_ADDED_UP) return;
  let [total, lastMs] = [0, -Infinity];
  for (const [atMs, permits] of entries(log)) {
    if (atMs <= lastMs) yield "a log is out of order";
    if (!isCount(permits) || permits === 0) yield `a log has an entry of ${permits} permits`;
    [total, lastMs] = [total + permits, atMs];
  }
  if (total !== log.total) yield `a log holds ${total} permits, and says ${log.total}`;
}

function* flawsOfReply(reply: Reply): Flaws {
  const decisions: BucketDecision[] =
    "decisions" in reply ? reply.decisions : "retryAfterMs" in reply ? [reply] : [];
  for (const { reason, used, remaining, resetMs, waitMs, retryAfterMs } of decisions) {
    const figures = { used, remaining, resetMs, waitMs, retryAfterMs: retryAfterMs ?? 0 };
    for (const [name, figure] of Object.entries(figures))
      if (!isCount(figure)) yield `a decision's ${name} is ${figure}`;
    if (Boolean(reason) === (retryAfterMs === 0)) yield "a decision's retryAfterMs belies its reason";
  }
}

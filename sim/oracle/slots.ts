import type { History } from "../history.ts";
import type { Holder, Pool } from "../notes.ts";
import { type Finding, hasFault } from "./stories.ts";

/** What docs/concurrency.md promises of one key's slots. It tells only of the first breach of each kind. */
export function* judgePool(pool: Pool, history: History): Generator<Finding> {
  const { key, limit, maxHoldMs, holders } = pool;
  const { skewMs, roundTripMs, longestCallMs, deaths } = history;
  const closedMsOf = ({ closedMs, isolate }: Holder) =>
    closedMs ?? deaths.find((death) => death.isolate === isolate)?.atMs ?? Infinity;
  // A fault of any key counts, as a slow answer about the rate uses up the time of a slot that was taken first.
  const isTroubled = (holder: Holder) =>
    hasFault(history, history, holder.startMs, closedMsOf(holder) + roundTripMs);

  /** Until this time a holder is at work in a slot of its own. Only a fault can cost it the slot before it is done. */
  function surelyUntilMs(holder: Holder): number {
    const runsOutMs = isTroubled(holder) ? holder.renewedMs + maxHoldMs - 2 * skewMs : Infinity;
    return Math.min(holder.doneMs ?? closedMsOf(holder), runsOutMs);
  }

  /** From this time on a holder takes up no slot, even if it died or its calls were lost. */
  function perhapsUntilMs(holder: Holder): number {
    const { decision, isWorking, freedMs, closedMs } = holder;
    if (isTroubled(holder)) return closedMsOf(holder) + longestCallMs + maxHoldMs + 2 * skewMs;
    if (decision?.allowed === false && closedMs === holder.decidedMs) return -Infinity;
    if (freedMs !== undefined) return freedMs;
    // A slot that was granted together with a rate's refusal has been given back by the time of the answer.
    if (decision?.allowed && !isWorking) return closedMsOf(holder);
    // An isolate goes on with the checks of a holder that was killed, which may be three calls.
    return closedMsOf(holder) + (isWorking ? roundTripMs : 3 * longestCallMs) + maxHoldMs + 2 * skewMs;
  }

  function* first(message: string, atMs: number | undefined): Generator<Finding> {
    if (atMs !== undefined) yield { message, key, atMs, events: holders.flatMap(eventsOf) };
  }

  const counted = holders.filter(({ isWorking, decision }) => isWorking && !decision?.degraded);
  const atWork = (atMs = 0) =>
    counted.filter((one) => (one.decidedMs ?? 0) <= atMs && atMs < surelyUntilMs(one));
  const crowded = counted.find(({ decidedMs }) => atWork(decidedMs).length > limit);
  yield* first(`more than ${limit} holders were at work`, crowded?.decidedMs);

  const robbed = counted.find((holder) => holder.lostMs !== undefined && !isTroubled(holder));
  yield* first("a slot was lost, although the object was healthy", robbed?.lostMs);

  const hadRoom = (refused: Holder) =>
    holders.filter(
      (other) =>
        (other !== refused || isTroubled(other)) &&
        other.startMs <= (refused.decidedMs ?? 0) &&
        perhapsUntilMs(other) >= refused.renewedMs,
    ).length < limit;
  const wronged = holders.find(
    (one) => one.decision?.allowed === false && !one.decision.degraded && hadRoom(one),
  );
  yield* first(`a holder was refused, although one of ${limit} slots was free`, wronged?.decidedMs);

  for (const key of history.leftovers)
    yield { message: "an idle key still has storage", key, atMs: 0, events: [] };
}

function eventsOf(holder: Holder, index: number): Finding["events"] {
  const { startMs, decidedMs, decision, isWorking, lostMs, doneMs, freedMs, closedMs } = holder;
  const outcome = isWorking ? "goes to work" : decision?.allowed ? "is refused by the rate" : "is refused";
  const events: [number | undefined, string][] = [
    [startMs, `asks in isolate ${holder.isolate}`],
    [decidedMs, decision?.degraded ? `${outcome}, degraded` : outcome],
    [lostMs, "hears that its slot is lost"],
    [doneMs, "is done"],
    [freedMs, "has released its slot"],
    [doneMs === undefined && closedMs !== decidedMs ? closedMs : undefined, "is killed"],
  ];
  return events.flatMap(([atMs, text]) => (atMs === undefined ? [] : [[atMs, `holder ${index} ${text}`]]));
}

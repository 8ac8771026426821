import type { Finding } from "./stories.ts";

/** An attempt waits this long to learn whether those before it count. */
const PENDING_MS = 10_000;
/** Those who wait for a slot or an attempt look at least this often. */
const LOOK_MS = 400;

export interface Passage {
  isolate: number;
  startMs: number;
  leavesAtMs?: number;
  decidedMs: number;
  outcome?: "forwarded" | "refused" | "left";
  /** When each of its keys counted it. */
  countedAtMs: number[];
  hasFailed?: boolean;
  doneMs?: number;
}

export interface Queues {
  /** The policies that may hold a request, which it meets after that of its address. */
  awaited: readonly string[];
  /** The limit on slots, and that on failed logins. */
  limit: number;
  maxWaitMs: number;
  passages: Passage[];
  pauses: { startMs: number; durationMs: number }[];
  finalUse: { address?: number; slots?: number; logins?: number };
  /** What went wrong with the slot of a last request, which ends badly. */
  mishap?: string;
}

/** What is promised of a held request, to the millisecond. */
export function* judgeQueues(queues: Queues): Generator<Finding> {
  const { passages, awaited } = queues;
  const wrong = passages.find((passage) => flawOf(passage, queues));
  const message = wrong
    ? `request ${passages.indexOf(wrong)} ${flawOf(wrong, queues)}`
    : (flawOfUse(queues) ?? queues.mishap);
  const events = passages.map((passage, index): [number, string] => {
    const { startMs, decidedMs, isolate, outcome, doneMs } = passage;
    const work = doneMs === undefined ? "" : `, and works for ${doneMs - decidedMs} ms`;
    return [
      startMs,
      `request ${index} in isolate ${isolate}: ${outcome} after ${decidedMs - startMs} ms${work}`,
    ];
  });
  if (message) yield { message, key: awaited.join(" and "), atMs: Infinity, events };
}

function flawOf(
  passage: Passage,
  { awaited, limit, maxWaitMs, passages, pauses }: Queues,
): string | undefined {
  const { startMs, decidedMs, leavesAtMs = Infinity, outcome, countedAtMs } = passage;
  const patienceMs = awaited.includes("logins") ? PENDING_MS : maxWaitMs;
  if (decidedMs > startMs + patienceMs)
    return `was held for ${decidedMs - startMs} ms, past its longest wait`;
  if (decidedMs > leavesAtMs) return "was held after its client had left";
  if (countedAtMs.some((atMs) => atMs !== decidedMs)) return "was not counted at the time that it went ahead";
  const isPaused = pauses.some(
    (pause) => decidedMs > pause.startMs && decidedMs < pause.startMs + pause.durationMs,
  );
  if (outcome === "forwarded" && awaited.at(-1) === "site" && isPaused) return "went ahead during a pause";

  /** The slots, or the attempts, that are taken at an instant. Those that begin or end just then count if `isMost`. */
  const takenAt = (atMs: number, isMost: boolean) =>
    passages.filter(({ decidedMs: fromMs, doneMs, hasFailed }) => {
      const untilMs = hasFailed && awaited.includes("logins") ? Infinity : (doneMs ?? -Infinity);
      return fromMs <= atMs && (isMost ? atMs <= untilMs : atMs < untilMs);
    }).length;
  if (!awaited.includes("slots") && !awaited.includes("logins")) return undefined;
  if (outcome === "forwarded" && takenAt(decidedMs, false) > limit)
    return `made more than ${limit} that were at work`;
  if (awaited.length > 1) return undefined;

  const failures = passages.filter(
    ({ hasFailed, doneMs = Infinity }) => hasFailed && doneMs <= decidedMs,
  ).length;
  const isLockedOut = awaited.includes("logins") && failures >= limit;
  if (outcome === "refused" && !isLockedOut && decidedMs < startMs + patienceMs)
    return "was refused before its wait was over";
  const overtaker = passages.find(
    (other) =>
      other.isolate === passage.isolate &&
      other.outcome === "forwarded" &&
      other.startMs > startMs + LOOK_MS &&
      other.decidedMs + LOOK_MS < decidedMs &&
      other.decidedMs < other.startMs + patienceMs,
  );
  if (overtaker && limit === 1) return `was overtaken by request ${passages.indexOf(overtaker)}`;
  // Each of those ahead in the line may take one look to see that it is its turn, or to leave.
  const ahead = passages.filter((other) => other.startMs <= startMs && other.decidedMs >= startMs).length;
  const fromMs = decidedMs - ahead * LOOK_MS - 1;
  const momentsMs = [
    fromMs,
    ...passages.map((other) => other.decidedMs).filter((atMs) => atMs > fromMs && atMs < decidedMs),
  ];
  const wasFree = fromMs > startMs && momentsMs.every((atMs) => takenAt(atMs, true) < limit);
  return wasFree ? `went on waiting for ${decidedMs - fromMs} ms while there was room` : undefined;
}

/** A client that leaves is still counted by its address, but gives up its slot and its attempt. */
function flawOfUse({ awaited, passages, finalUse }: Queues): string | undefined {
  const expected = {
    address: passages.filter(({ outcome }) => outcome !== "refused").length,
    slots: 0,
    logins: awaited.includes("logins") ? passages.filter(({ hasFailed }) => hasFailed).length : 0,
  };
  const [key, used] = Object.entries(expected).find(([key, used]) => finalUse[key as "slots"] !== used) ?? [];
  return key && `in the end "${key}" counts ${finalUse[key as "slots"]}, and should count ${used}`;
}

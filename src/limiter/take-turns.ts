import { type Clock, sleep } from "../clock.ts";

/*
 * Nobody knows when a slot will come back, or whether an attempt will, so an object keeps no queue for them. Those who
 * wait form a line in their own isolate, and only its front asks again. The others look at the line now and then, which
 * costs no call. A release wakes nobody, so the lines of other isolates have the same chance at what it frees.
 */

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

interface Place {
  serial: number;
  /** A request that is killed never leaves its line, so its place lapses by itself. */
  untilMs: number;
}

interface Line {
  places: Set<Place>;
  nextSerial: number;
  /** How many of those at the front may ask. */
  room: number;
}

export interface Waiter<Answer> {
  clock: Clock;
  maxWaitMs: number;
  signal?: AbortSignal;
  ask(waitedMs: number): Promise<Answer>;
  /** Returns 0 if the answer is worth waiting out, and otherwise how many others it is worth asking for now. */
  roomAfter(answer: Answer, waitedMs: number): number;
}

const linesByOwner = new WeakMap<object, Map<string, Line>>();

/** Asks until an answer is final or the time is up, in turn with the others who wait under the same owner and name. */
export async function askByTurns<Answer>(
  owner: object,
  name: string,
  waiter: Waiter<Answer>,
): Promise<Answer> {
  const { clock, maxWaitMs, signal } = waiter;
  const lines = linesByOwner.get(owner) ?? new Map<string, Line>();
  linesByOwner.set(owner, lines);
  const sinceMs = clock.now();
  const place = { serial: Infinity, untilMs: sinceMs + maxWaitMs };
  let [waitedMs, movedAfterMs, lastAhead] = [0, 0, 0];
  try {
    for (;;) {
      const ahead = aheadOf(place, lines.get(name), clock.now());
      const isLastChance = waitedMs >= maxWaitMs;
      if (isLastChance || ahead < (lines.get(name)?.room ?? 1)) {
        const answer = await waiter.ask(waitedMs);
        const room = waiter.roomAfter(answer, waitedMs);
        const line = lines.get(name);
        if (line) line.room = Math.max(1, room);
        if (room > 0 || isLastChance) return answer;
      }
      if (place.serial === Infinity) join(lines, name, place);
      if (ahead !== lastAhead) [movedAfterMs, lastAhead] = [waitedMs, ahead];
      // The longer the line has stood still, and the further back the place, the less there is to miss.
      const wantedMs = FIRST_PAUSE_MS + Math.floor((waitedMs - movedAfterMs) / 2) + ahead;
      const pauseMs = Math.max(0, Math.min(wantedMs, LONGEST_PAUSE_MS, maxWaitMs - waitedMs));
      await sleep(clock, pauseMs, signal);
      waitedMs = Math.max(waitedMs + pauseMs, clock.now() - sinceMs);
    }
  } finally {
    const line = lines.get(name);
    line?.places.delete(place);
    if (line?.places.size === 0) lines.delete(name);
  }
}

function join(lines: Map<string, Line>, name: string, place: Place): void {
  const line = lines.get(name) ?? { places: new Set(), nextSerial: 0, room: 1 };
  place.serial = line.nextSerial++;
  line.places.add(place);
  lines.set(name, line);
}

/** Places that were left from the middle of the line still count, until the front has passed them. */
function aheadOf({ serial }: Place, line: Line | undefined, nowMs: number): number {
  if (!line) return 0;
  for (const first of line.places) {
    if (first.untilMs >= nowMs) return Math.max(0, Math.min(serial, line.nextSerial) - first.serial);
    line.places.delete(first);
  }
  return 0;
}

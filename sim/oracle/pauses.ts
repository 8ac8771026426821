import type { History, Request } from "../history.ts";
import type { Pause } from "../notes.ts";
import { degradedOnlyByFaults, neverMore } from "./never-more.ts";
import { heldTooLong, leftovers } from "./oracle.ts";
import { hasFault, type Story, storiesOf, type Violation } from "./stories.ts";

/** What the Pause section of docs/api.md promises. */
export function* judgePauses(pauses: Pause[], history: History): Generator<Violation> {
  for (const story of storiesOf(history)) {
    // A pause does not reach a waiter that cannot reach Weir when it wakes, so that one keeps its former time.
    const faults = story.faults.filter(({ kind }) => !kind.startsWith("restart"));
    const wasReached = ({ heldMs, endMs = 0 }: Request) =>
      heldMs === 0 || !hasFault({ faults }, history, endMs, endMs);
    const uses = story.uses.filter(({ request }) => request.outcome === "forwarded" && wasReached(request));
    const went = uses.map(({ request }) => request);
    yield* noneDuringPauses(story, went, pauses, history);
    yield* inOrder(story, went, pauses, history);
    yield* neverMore({ ...story, uses }, history);
    yield* degradedOnlyByFaults(story, history);
  }
  yield* heldTooLong(history);
  yield* leftovers(history);
}

function* noneDuringPauses(
  story: Story,
  went: Request[],
  pauses: Pause[],
  history: History,
): Generator<Violation> {
  for (const { startMs, endMs = Infinity, durationMs } of pauses) {
    // An answer that left the object before the pause began may still be on its way.
    const inFlightMs = hasFault(story, history, startMs, endMs)
      ? history.longestCallMs
      : history.roundTripMs / 2;
    const [fromMs, untilMs] = [endMs + inFlightMs, startMs + durationMs - 2 * history.skewMs];
    const requests = went.filter(({ endMs: wentMs = 0 }) => wentMs > fromMs && wentMs < untilMs);
    if (requests.length > 0)
      return yield { message: "a waiter went ahead during a pause", key: story.key, requests };
  }
}

function* inOrder(story: Story, went: Request[], pauses: Pause[], history: History): Generator<Violation> {
  const { roundTripMs, longestCallMs, skewMs } = history;
  // A newcomer may take the place of a waiter that has given up.
  const gaveUp = story.uses.filter(
    ({ request: { outcome }, maxWaitMs }) => maxWaitMs > 0 && (outcome === "left" || outcome === "refused"),
  );
  const firstVacancyMs = Math.min(...gaveUp.map(({ request }) => request.startMs));
  const isCalm = ({ startMs, endMs = 0 }: Request) => !hasFault(story, history, startMs, endMs);
  const judged = went.filter((request) => isCalm(request) && request.startMs + roundTripMs < firstVacancyMs);

  // A waiter goes ahead up to one answer and one more round trip after its time, and a new pause may catch it meanwhile.
  const slackMs = 1.5 * roundTripMs + 2 * skewMs;
  const isPausedNear = (wentMs: number) =>
    pauses.some(
      ({ startMs, endMs = startMs + longestCallMs }) =>
        startMs <= wentMs + slackMs && endMs >= wentMs - roundTripMs,
    );
  for (const first of judged) {
    const overtaker = judged.find(
      ({ startMs, endMs = 0 }) =>
        startMs > first.startMs + roundTripMs && endMs + slackMs < (first.endMs ?? 0) && !isPausedNear(endMs),
    );
    if (overtaker)
      return yield { message: "a waiter was overtaken", key: story.key, requests: [first, overtaker] };
  }
}

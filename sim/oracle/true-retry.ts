import type { History } from "../history.ts";
import { mayBeLeased, STALE_MS } from "./never-less.ts";
import { hasFault, type Story, type Violation } from "./stories.ts";

/** Guarantee 3: with no other traffic, a retry at the advised time is granted, and an earlier one is not. */
export function* trueRetry(story: Story, history: History): Generator<Violation> {
  const { skewMs, roundTripMs } = history;
  const { rates, overdraft } = story.policy;
  // An overdraft that is yet to be told of is other traffic, as far as the object knows.
  // So is a grant in an outage.
  if (
    rates.length > 1 ||
    overdraft > 0 ||
    story.uses.some(({ decision }) => decision?.degraded && decision.allowed)
  )
    return;
  for (const [index, retry] of story.uses.entries()) {
    const refusal = story.uses[index - 1];
    const adviceMs = refusal?.decision?.retryAfterMs;
    if (retry.request.kind !== "probe" || !refusal?.rate || !retry.rate || !adviceMs) continue;
    const [{ startMs, endMs = 0 }, { startMs: retriedMs, endMs: answeredMs = 0 }] = [
      refusal.request,
      retry.request,
    ];
    if (hasFault(story, history, startMs - roundTripMs - 1000, answeredMs)) continue;
    // Nobody knows how much of a lease will come back, so behind one the time to retry is a guess.
    if (mayBeLeased({ ...refusal.request, startMs: startMs - 2 * STALE_MS }, story, history)) continue;

    const violation = { key: story.key, requests: [refusal.request, retry.request] };
    // The object gave the time to retry at some moment during the call, or during the one that the cache repeats.
    if (!retry.decision?.allowed && retriedMs >= endMs + adviceMs + 2 * skewMs)
      yield { ...violation, message: "a retry at the advised time was refused" };
    if (retry.decision?.allowed && answeredMs < startMs - roundTripMs + adviceMs - 2 * skewMs)
      yield { ...violation, message: "a retry before the advised time was granted" };
  }
}

import type { History } from "../history.ts";
import { blocksBind, blocksEnd } from "./changes-show.ts";
import { neverLess } from "./never-less.ts";
import { degradedOnlyByFaults, neverMore } from "./never-more.ts";
import { storiesOf, type Violation } from "./stories.ts";
import { trueRetry } from "./true-retry.ts";

/* The oracle knows the guarantees from the docs alone. It imports nothing from src/, so it cannot share a mistake. */

const JUDGES = [
  ["never more than the limit", neverMore],
  ["never more than the limit", degradedOnlyByFaults],
  ["never less without cause", neverLess],
  ["the time to retry is true", trueRetry],
  ["changes show within a second", blocksBind],
  ["changes show within a second", blocksEnd],
] as const;

/** A login may wait ten seconds for the attempts before it, and then one more pause. */
const LONGEST_PENDING_MS = 10_400;

export function* judge(history: History): Generator<Violation> {
  const stories = storiesOf(history);
  for (const [guarantee, judgeOne] of JUDGES) {
    for (const story of stories) {
      for (const violation of judgeOne(story, history))
        yield { ...violation, message: `${violation.message}, against "${guarantee}"` };
    }
  }
  yield* heldTooLong(history);
  yield* leftovers(history);
}

export function* heldTooLong(history: History): Generator<Violation> {
  for (const request of history.requests) {
    const { parts, heldMs } = request;
    const mayPend = parts.filter(({ policy }) => history.policies[policy]?.blockForMs).length;
    // A repeat of an id waits for the first try's reservation, which is within the same bound.
    const mostMs = Math.max(...parts.map(({ maxWaitMs }) => maxWaitMs)) + mayPend * LONGEST_PENDING_MS;
    if (heldMs > mostMs + (request.id ? 2 * history.skewMs : 0))
      yield {
        message: `a request was held for ${heldMs} ms, past its longest wait`,
        key: parts[0]?.key ?? "",
        requests: [request],
      };
  }
}

/** Guarantee 5: idle keys cost nothing. */
export function* leftovers(history: History): Generator<Violation> {
  for (const key of history.leftovers) yield { message: "an idle key still has storage", key, requests: [] };
}

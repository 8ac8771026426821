import type { History, Request } from "../history.ts";
import type { PolicyChange } from "../notes.ts";
import { type Story, storiesOf, type Use, type Violation } from "./stories.ts";

/** How long after a change an isolate may still refuse under the policy before it, and how long it may still grant. */
const REFUSAL_LAG_MS = 5000;
const GRANT_LAG_MS = 63_000;

export interface Operation {
  configuredLimit: number;
  changes: PolicyChange[];
  /** An isolate that cannot reach the monitor keeps what it knows, so changes then spread in no promised time. */
  hasMonitorFailed: boolean;
}

/** Judges a policy whose limit an admin changes, and whose period is so long that no permit comes back. */
export function* judgePolicyChanges(operation: Operation, history: History): Generator<Violation> {
  for (const story of storiesOf(history)) {
    for (const use of story.uses) {
      const message = use.rate && (wrongLimit(use, operation, history) ?? wrongUsage(use, story));
      if (!message) continue;
      yield { message, key: story.key, requests: [use.request] };
      break;
    }
  }
}

function wrongLimit({ request, decision }: Use, operation: Operation, history: History) {
  const { configuredLimit, changes, hasMonitorFailed } = operation;
  const { startMs, endMs = Infinity } = request;
  const lagMs = hasMonitorFailed ? Infinity : decision?.allowed ? GRANT_LAG_MS : REFUSAL_LAG_MS;
  const madeByMs = (change: PolicyChange) => change.endMs ?? change.startMs + history.longestCallMs;
  const known = changes.filter((change) => (change.endMs ?? Infinity) + lagMs < startMs);
  const mayBeLatest = changes.filter(
    (change) => change.startMs <= endMs && !known.some((later) => later.startMs > madeByMs(change)),
  );

  const limits = new Set(known.length === 0 ? [configuredLimit] : []);
  for (const change of mayBeLatest) {
    const { limit = configuredLimit, durationMs } = change;
    if (startMs <= madeByMs(change) + durationMs + history.skewMs) limits.add(limit);
    if (endMs >= change.startMs + durationMs - history.skewMs) limits.add(configuredLimit);
  }
  if (limits.has(decision?.limit as number)) return undefined;
  return `a check was decided under a limit of ${decision?.limit}, and that in force was ${[...limits].join(" or ")}`;
}

/** Usage carries over both ways: a change neither forgets permits nor invents them. */
function wrongUsage({ request, decision }: Use, { uses, faults }: Story) {
  const { allowed, limit } = decision as NonNullable<typeof decision>;
  const endedBefore = ({ endMs = Infinity }: Request) => endMs < request.startMs;
  const spent = uses.filter((use) => use.rate && use.decision?.allowed && endedBefore(use.request)).length;
  if (allowed) return spent < limit ? undefined : `a check was granted with ${spent} of ${limit} spent`;

  // A request that is still under way may hold a permit that it has to give back, beside the one that it keeps.
  const open = uses.filter((use) => !endedBefore(use.request) && use.request.startMs <= (request.endMs ?? 0));
  if (faults.length > 0 || spent + 2 * (open.length - 1) >= limit) return undefined;
  return `a check was refused with ${spent} of ${limit} spent`;
}

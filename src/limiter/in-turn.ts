import type { Check } from "../engine/protocol.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { Hold } from "./hold.ts";
import { EVERYTHING, type RefundOf, release } from "./release.ts";
import { byKey, note, type Verdicts } from "./verdicts.ts";

interface Options {
  /** With this the request is held here until its permits are due. The signal says that its client has left. */
  hold?: { signal?: AbortSignal };
}

/**
 * Asks each key in turn, with one call each. The first refusal stops it, so that later keys are shielded, and
 * the permits already taken are given back.
 */
export function decideInTurn(context: Context, checks: Check[], options: Options = {}): Promise<Verdicts> {
  const { backend, host } = context;
  const [first] = checks;
  const mayHold = options.hold && checks.some(({ maxWaitMs, provisional }) => maxWaitMs || provisional);
  if (first && !mayHold && checks.every(({ key }) => key === first.key)) {
    const reply = ask(backend, first.key, { op: "check", claims: checks });
    return reply.then(({ verdicts }) => note(new Map(), checks, verdicts));
  }
  // A flood on a spent key should not take and give back permits of the keys before it.
  const groups = [...byKey(checks)];
  for (const [key, group] of groups) {
    const recalled = backend.recall?.(key, group);
    if (recalled) return Promise.resolve(note(new Map(), group, recalled));
  }
  const verdicts = askEach(context, groups, options.hold && new Hold(context, checks, options.hold.signal));
  // A caller that disconnects must not cut the giving back short.
  host.waitUntil(verdicts.catch(() => {}));
  return verdicts;
}

async function askEach(
  { backend, host }: Context,
  groups: [string, Check[]][],
  hold?: Hold,
): Promise<Verdicts> {
  const verdicts: Verdicts = new Map();
  try {
    for (const [index, [key, checks]] of groups.entries()) {
      const isLast = index === groups.length - 1;
      // Until the last key has answered, an object must not block anybody on the strength of these grants.
      const claims = isLast ? checks : checks.map((check) => ({ ...check, provisional: true }));
      const answers = hold
        ? await hold.ask(key, claims)
        : (await ask(backend, key, { op: "check", claims, wantTickets: true })).verdicts;
      note(verdicts, checks, answers);

      const isGranted =
        !isRefused(checks, answers) && (!hold?.isDelayed || (await hold.postponeOthers(key, verdicts)));
      if (!isGranted) {
        await release(backend, verdicts, EVERYTHING);
        break;
      }
      if (isLast && index > 0) host.waitUntil(release(backend, verdicts, (check) => confirmed(check, key)));
      if (hold?.isDelayed) await hold.untilDue();
    }
  } catch (error) {
    await release(backend, verdicts, hold?.isAbandoned ? ABANDONED : EVERYTHING);
    throw error;
  }
  return verdicts;
}

/** The earlier keys' grants now stand, except those of attempts, which the origin has yet to judge. */
function confirmed({ key, provisional }: Check, lastKey: string): ReturnType<RefundOf> {
  return key === lastKey || provisional ? undefined : "keep";
}

/**
 * A client that leaves gives up its places, and its attempts were never judged. Other limits go on counting the
 * request, or else joining a queue and leaving it would be free.
 */
const ABANDONED: RefundOf = ({ cost, maxWaitMs, provisional }) => (maxWaitMs || provisional ? cost : "keep");

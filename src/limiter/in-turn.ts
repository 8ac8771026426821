import { hasSlots } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { Hold } from "./hold.ts";
import { EVERYTHING, type RefundOf, release } from "./release.ts";
import { askForGrants, asProvisional, confirm, decideAcrossKeys, type Groups } from "./several-keys.ts";
import { note, type Verdicts } from "./verdicts.ts";

interface Options {
  /** With this the request is held here until its permits are due. The signal says that its client has left. */
  hold?: { signal?: AbortSignal };
  /** With this the verdicts always carry their grants, so that the caller can give them back. */
  needsGrants?: boolean;
}

/**
 * Asks each key in turn, with one call each. The first refusal stops it, so that later keys are shielded, and
 * the permits already taken are given back.
 */
export function decideInTurn(context: Context, checks: Check[], options: Options = {}): Promise<Verdicts> {
  const [first] = checks;
  const mayHold = options.hold && checks.some(({ maxWaitMs, provisional }) => maxWaitMs || provisional);
  if (first && !mayHold && checks.every(({ key }) => key === first.key)) {
    const reply = ask(context.backend, first.key, {
      op: "check",
      claims: checks,
      wantTickets: options.needsGrants || undefined,
    });
    return reply.then(({ verdicts }) => note(new Map(), checks, verdicts));
  }
  return decideAcrossKeys(context, checks, (groups) =>
    askEach(context, groups, options.hold && new Hold(context, checks, options.hold.signal)),
  );
}

async function askEach(context: Context, groups: Groups, hold?: Hold): Promise<Verdicts> {
  const { backend } = context;
  const verdicts: Verdicts = new Map();
  try {
    for (const [index, [key, checks]] of groups.entries()) {
      const isLast = index === groups.length - 1;
      const claims = isLast ? checks : asProvisional(checks);
      const answers = await (hold ? hold.ask(key, claims) : askForGrants(backend, key, claims));
      note(verdicts, checks, answers);

      const isGranted =
        !isRefused(checks, answers) && (!hold?.isDelayed || (await hold.postponeOthers(key, verdicts)));
      if (isGranted && isLast && index > 0) confirm(context, verdicts, key);
      if (!isGranted || (hold?.isDelayed && !(await hold.untilDue(verdicts)))) {
        await release(backend, verdicts, EVERYTHING);
        break;
      }
    }
  } catch (error) {
    await release(backend, verdicts, hold?.isAbandoned ? ABANDONED : EVERYTHING);
    throw error;
  }
  return verdicts;
}

/**
 * A client that leaves gives up its places and slots, and its attempts were never judged. Other limits go on counting the
 * request, or else joining a queue and leaving it would be free.
 */
const ABANDONED: RefundOf = ({ cost, maxWaitMs, provisional, rate }) =>
  maxWaitMs || provisional || hasSlots(rate) ? cost : "keep";

import { hasSlots } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { ask, type Context } from "./backend.ts";
import { Grants, type RefundOf } from "./grants.ts";
import { Hold } from "./hold.ts";
import { byKey } from "./verdicts.ts";

export interface Manner {
  /** With this the request is held here until its permits are due. The signal says that its client has left. */
  hold?: { signal?: AbortSignal };
  /** Says that the caller has stopped waiting for the decision, and so takes the request for failed. */
  timedOut?: AbortSignal;
  /** Asks all keys at once, so that none shields another. The checks may not wait, as nothing aligns their waits. */
  parallel?: boolean;
}

/** Each key with its checks, in the order in which the keys first appear. */
type Groups = [key: string, checks: Check[]][];

/**
 * Grants all of a request's checks, or none, with one call for each key. No transaction spans two objects, so if a key
 * refuses or fails, what the others granted is given back.
 */
export function decide(context: Context, checks: Check[], manner: Manner = {}): Promise<Grants> {
  const { backend, host } = context;
  const grants = new Grants(context, checks);
  const [first] = checks;
  if (!first) return Promise.resolve(grants);
  const isOneKey = checks.every(({ key }) => key === first.key);
  if (isOneKey && !manner.timedOut && !(manner.hold && checks.some(isHeld)))
    return askKey(context, first.key, checks).then(({ decisions }) => grants.note(checks, decisions));

  const groups = [...byKey(checks)];
  if (!isOneKey) {
    const leased = backend.grantTogether?.(checks);
    if (leased) return Promise.resolve(grants.note(checks, leased));
    // A flood on a spent key should not take and give back permits of the other keys.
    for (const [key, group] of groups) {
      const recalled = backend.recall?.(key, group);
      if (recalled) return Promise.resolve(grants.note(group, recalled));
    }
  }
  const asking = allOrNone(context, grants, groups, manner);
  // A caller that disconnects must not cut the giving back short.
  host.waitUntil(asking.catch(() => {}));
  return asking;
}

/** These are the checks whose grants are of use to a request only if it goes ahead. */
const isHeld = ({ maxWaitMs, provisional, rate }: Check) => maxWaitMs || provisional || hasSlots(rate);

/**
 * A client that leaves gives up its places and slots, and its attempts were never judged. Other limits go on counting the
 * request, or else joining a queue and leaving it would be free.
 */
const ABANDONED: RefundOf = (check) => (isHeld(check) ? check.cost : "keep");

async function allOrNone(context: Context, grants: Grants, groups: Groups, manner: Manner): Promise<Grants> {
  const left = manner.hold?.signal;
  try {
    if (manner.parallel && groups.length > 1) await askAtOnce(context, grants, groups);
    else await askInTurn(context, grants, groups, manner.hold && new Hold(context, grants.checks, left));
    if (grants.isGranted) left?.throwIfAborted();
    if (manner.timedOut?.aborted) throw new WeirError(503, "the caller stopped waiting for the decision");
  } catch (error) {
    await (left?.aborted ? grants.settle(ABANDONED) : grants.giveBack());
    throw error;
  }
  if (!grants.isGranted) await grants.giveBack();
  return grants;
}

/** The first refusal stops the asking, so that later keys are shielded. */
async function askInTurn(context: Context, grants: Grants, groups: Groups, hold?: Hold): Promise<void> {
  for (const [index, [key, checks]] of groups.entries()) {
    const isLast = index === groups.length - 1;
    const asked = isLast ? checks : asProvisional(checks);
    grants.note(checks, hold ? await hold.ask(key, asked) : (await askKey(context, key, asked)).decisions);
    if (grants.isGranted && hold?.isDelayed) await hold.postponeOthers(key, grants.byCheck);
    if (grants.isGranted && isLast && index > 0) confirm(context, grants, key);
    if (grants.isGranted && hold?.isDelayed) await hold.untilDue(grants.byCheck);
    if (!grants.isGranted) return;
  }
}

async function askAtOnce(context: Context, grants: Grants, groups: Groups): Promise<void> {
  const answers = groups.map(([key, checks]) => askKey(context, key, asProvisional(checks)));
  // A failure must wait for the other answers too, since a grant can only be given back once it has arrived.
  for (const [at, outcome] of (await Promise.allSettled(answers)).entries())
    if (outcome.status === "fulfilled") grants.note(groups[at]?.[1] as Check[], outcome.value.decisions);
  await Promise.all(answers);
  if (grants.isGranted) confirm(context, grants);
}

/** Until every key has answered, an object must not block anybody on the strength of these grants. */
const asProvisional = (checks: Check[]) => checks.map((check) => ({ ...check, provisional: true }));

function askKey({ backend }: Context, key: string, checks: Check[]) {
  return ask(backend, key, { op: "check", checks, wantsGrants: true });
}

/**
 * Tells the objects, off the request's path, that their grants stand. It leaves out those of `finalKey`, which was
 * not asked provisionally, and those of attempts, which the origin has yet to judge.
 */
function confirm({ host }: Context, grants: Grants, finalKey?: string): void {
  host.waitUntil(
    grants.settle(({ key, provisional }) => (key === finalKey || provisional ? undefined : "keep")),
  );
}

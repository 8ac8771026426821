import { hasSlots } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Context } from "./backend.ts";
import { byKey, Grants, type Group, type RefundOf } from "./grants.ts";
import { waitOf } from "./wait.ts";

type Wait = ReturnType<typeof waitOf>;

export interface DecideOptions {
  /** With this the request is held here until its permits are due. The signal says that whoever sent it has left. */
  hold?: { signal?: AbortSignal };
  /** Says that the caller has stopped waiting for the decision, and so takes the request for failed. */
  timedOut?: AbortSignal;
  /** Asks all keys at once, so that none shields another. The checks may not wait, as nothing aligns their waits. */
  parallel?: boolean;
}

/**
 * Grants all of a request's checks, or none, with one call for each key. No transaction spans two objects, so if a key
 * refuses or fails, what the others granted is given back.
 */
export function decide(context: Context, checks: Check[], options: DecideOptions = {}): Promise<Grants> {
  const { backend, host } = context;
  const grants = new Grants(context, checks);
  const [first] = checks;
  if (!first) return Promise.resolve(grants);

  if (checks.every(({ key }) => key === first.key)) {
    const mayGiveBack = options.timedOut || (options.hold && checks.some(isHeld));
    if (!mayGiveBack) return grants.ask(first.key, checks);
  } else {
    const leased = backend.grantTogether?.(checks);
    if (leased) return Promise.resolve(grants.note(checks, leased));
    // A flood on a spent key should not take and give back permits of the other keys.
    if (isKnownToBeRefused(grants)) return Promise.resolve(grants);
  }
  const asking = allOrNone(grants, options);
  // A caller that disconnects must not cut the giving back short.
  host.waitUntil(asking.catch(() => {}));
  return asking;
}

/** Whether the isolate remembers that one of the keys refuses. If so, the handle takes that refusal. */
export function isKnownToBeRefused(grants: Grants): boolean {
  return byKey(grants.checks).some(([key, checks]) => {
    const recalled = grants.context.backend.recall?.(key, checks);
    return recalled && grants.note(checks, recalled);
  });
}

/** These are the checks whose grants are of use to a request only if it goes ahead. */
const isHeld = ({ maxWaitMs, provisional, rate }: Check) => maxWaitMs || provisional || hasSlots(rate);

/**
 * Whoever leaves gives up their places and slots, and their attempts were never judged. Other limits go on counting the
 * request, or else joining a queue and leaving it would be free.
 */
const ABANDONED: RefundOf = (check) => (isHeld(check) ? check.cost : "keep");

async function allOrNone(grants: Grants, { hold, timedOut, parallel }: DecideOptions): Promise<Grants> {
  const left = hold?.signal;
  try {
    await (parallel ? askAtOnce(grants) : askLocalKeysLast(grants, hold && waitOf(grants, left)));
    if (grants.isGranted) left?.throwIfAborted();
    if (timedOut?.aborted) throw new WeirError(503, "the caller stopped waiting for the decision");
  } catch (error) {
    await (left?.aborted ? grants.settle(ABANDONED) : grants.giveBack());
    throw error;
  }
  if (!grants.isGranted) await grants.giveBack();
  return grants;
}

/**
 * What the isolate grants by itself cannot be given back, so the keys that it could grant come last. They shield the others
 * all the same, as no more requests are let past than the isolate has permits for. A request that may be held keeps its
 * order, or else joining a queue and leaving it would be free.
 */
async function askLocalKeysLast(grants: Grants, wait?: Wait): Promise<void> {
  const { backend, host } = grants.context;
  const groups = byKey(grants.checks);
  const mayReorder = groups.length > 1 && !grants.checks.some(({ maxWaitMs }) => maxWaitMs);
  const earmarks = groups.map(([, checks]) => (mayReorder ? backend.earmark?.(checks) : undefined));
  const local = groups.filter((_group, at) => earmarks[at]);
  if (local.length === 0) return askInTurn(grants, groups, wait);
  try {
    const others = groups.filter((group) => !local.includes(group));
    await askInTurn(grants, others, wait, "more follow");
  } finally {
    for (const drop of earmarks) drop?.();
  }
  if (!grants.isGranted) return;
  const checks = local.flatMap(([, own]) => own);
  const granted = backend.grantTogether?.(checks);
  if (granted) host.waitUntil(grants.note(checks, granted).keep());
  else await askInTurn(grants, local, wait);
}

/** The first refusal stops the asking, so that later keys are shielded. */
async function askInTurn(grants: Grants, groups: Group[], wait?: Wait, more?: "more follow"): Promise<void> {
  for (const [index, [key, checks]] of groups.entries()) {
    const isLast = !more && index === groups.length - 1;
    const isFirst = grants.byCheck.size === 0;
    const sent = isLast ? checks : asProvisional(checks);
    let isDelayed = false;
    if (wait) isDelayed = await wait.askKey(key, checks, sent);
    else await grants.ask(key, checks, sent);
    if (grants.isGranted && isDelayed) await wait?.postpone((check) => check.key !== key);
    if (grants.isGranted && isLast && !isFirst) grants.context.host.waitUntil(grants.keep());
    if (isDelayed) await wait?.untilDue();
    if (!grants.isGranted) return;
  }
}

async function askAtOnce(grants: Grants): Promise<void> {
  const groups = byKey(grants.checks);
  if (groups.length === 1) return askInTurn(grants, groups);
  const answers = groups.map(([key, checks]) => grants.ask(key, checks, asProvisional(checks)));
  // A failure must wait for the other answers too, since a grant can only be given back once it has arrived.
  await Promise.allSettled(answers);
  await Promise.all(answers);
  if (grants.isGranted) grants.context.host.waitUntil(grants.keep());
}

/** Until every key has answered, an object must not block anybody on the strength of these grants. */
const asProvisional = (checks: Check[]) => checks.map((check) => ({ ...check, provisional: true }));

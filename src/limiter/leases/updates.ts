import { sleep } from "../../clock.ts";
import type { Command, LeaseState, Renewal, Reply } from "../../engine/protocol.ts";
import { WeirError } from "../../error.ts";
import type { Context } from "../backend.ts";
import { isRefused } from "../decision.ts";
import type { Call, Lease } from "./lease.ts";

/*
 * When the object hears of a lease: on the call that a check makes anyway, or else on one of its own.
 *
 * An isolate has no life between requests, and work may outlive its request by only 30 s. So each job here is short,
 * and belongs to the request that gave rise to it: at most one renewal, and the wait for the end of its term.
 */

/** One request cannot safely await the call of another, so it looks in steps, for this long, whether that has ended. */
const MAX_WATCH_MS = 1000;
const LENT_STEP_MS = 20;
/** What is overdrawn gathers for this long, so that one call tells of a page and its parts. */
const GATHER_MS = 750;
/** No call outlives its request for longer, so by then it has ended even if nobody lived to say so. */
const LONGEST_CALL_MS = 30_000;

export interface LeaseContext extends Context {
  /** Makes a debt of a lease whose update has failed. */
  owe(lease: Lease): void;
}

const isCalling = ({ call }: Lease, nowMs: number) => call && nowMs < call.sentAtMs + LONGEST_CALL_MS;

/** Follows a grant from the lease: tells of an overdraft, and renews the term ahead of need. */
export function tend(context: LeaseContext, lease: Lease, nowMs: number): void {
  if (!isCalling(lease, nowMs) && (lease.isPressing || lease.term?.isDueForRenewal(lease.overdraft, nowMs))) {
    context.host.waitUntil(tell(context, lease));
  } else if (lease.untold > 0 && nowMs >= lease.gatheringUntilMs) {
    lease.gatheringUntilMs = nowMs + MAX_WATCH_MS;
    context.host.waitUntil(tellLater(context, lease));
  }
}

/** Begins the update that rides with checks of this cost. */
export function ridingWith(lease: Lease, cost: number, nowMs: number): Call {
  const held = lease.held(nowMs);
  // The checks must not be refused for the sake of permits that lie here.
  if (held > 0 && lease.room < cost) return lease.open(cost, lease.term?.renew(nowMs, 0), nowMs);
  const isWanted = held < cost && !isCalling(lease, nowMs) && lease.term?.wanted;
  return lease.open(cost, isWanted ? lease.term?.renew(nowMs) : undefined, nowMs);
}

/** Sends a command with the updates of `calls` on it, and tells each lease how that ended. */
export async function exchange(
  context: LeaseContext,
  key: string,
  calls: Call[],
  command?: Command<"check">,
) {
  const leaseUpdates = calls.map(({ update }) => update);
  let reply: Reply<"check"> | undefined;
  try {
    const sent: Command = command ? { leaseUpdates, ...command } : { op: "updateLeases", leaseUpdates };
    reply = (await context.backend.send(key, sent)) as Reply<"check">;
    return reply;
  } finally {
    const isGranted = Boolean(command && reply && !isRefused(command.checks, reply.decisions));
    for (let at = 0; at < calls.length; at++)
      close(context, calls[at] as Call, reply?.leaseStates?.[at], isGranted);
  }
}

function close(context: LeaseContext, call: Call, state: LeaseState | undefined, isGranted: boolean): void {
  const { lease, update } = call;
  lease.close(call, state, isGranted, context.host.now());
  if (!state && (lease.owed > 0 || update.renewal?.wanted === 0)) context.owe(lease);
  if (update.renewal?.wanted) handInAtEnd(context, lease, update.renewal);
}

/** Waits for the call that is away, if that may bring permits. On a key that is known to be spent, none may. */
export async function untilLent({ host }: Context, lease: Lease): Promise<void> {
  const { call } = lease;
  if (!call || call.permits === call.cost) return;
  for (let waitedMs = 0; lease.call === call && waitedMs < MAX_WATCH_MS; waitedMs += LENT_STEP_MS)
    await sleep(host, LENT_STEP_MS);
}

function sendAlone(context: LeaseContext, lease: Lease, renewal: Renewal | undefined): Promise<unknown> {
  return exchange(context, lease.check.key, [lease.open(0, renewal, context.host.now())]).catch(throwIfBug);
}

function throwIfBug(error: unknown): void {
  if (!(error instanceof WeirError)) throw error;
}

async function tellLater(context: LeaseContext, lease: Lease): Promise<void> {
  await sleep(context.host, GATHER_MS);
  lease.gatheringUntilMs = 0;
  if (lease.untold > 0) await tell(context, lease);
}

/** A call that tells of an overdraft is made anyway, so it may as well bring permits. */
export function tell(context: LeaseContext, lease: Lease): Promise<unknown> {
  const { term } = lease;
  const nowMs = context.host.now();
  return sendAlone(context, lease, term?.wanted && !isCalling(lease, nowMs) ? term.renew(nowMs) : undefined);
}

/** Hands in what a renewal has left, when its term ends. A later renewal takes this duty over. */
function handInAtEnd(context: LeaseContext, lease: Lease, renewal: Renewal): void {
  const [{ host }, { term }] = [context, lease];
  if (term?.renewal !== renewal) return;
  const handIn = () =>
    term.renewal === renewal ? sendAlone(context, lease, term.renew(host.now(), 0)) : undefined;
  host.waitUntil(sleep(host, Math.max(0, term.endsAtMs - host.now())).then(handIn));
}

import { sleep } from "../../clock.ts";
import type { Command, Replies, Reply } from "../../engine/protocol.ts";
import { NoAnswer } from "../backend.ts";
import { Waiters } from "../waiters.ts";
import type { Debt, Debts } from "./debts.ts";
import type { FallbackContext } from "./fallback.ts";

/* Brings an isolate's debts to their objects, once those are back. */

const DEBTS_PER_CALL = 1000;
const KEYS_PER_ROUND = 25;
const ROUND_GAP_MS = 1000;
/** Work may outlive its request by 30 s, so a failed call is tried again after these, and then left to later requests. */
const RETRY_PAUSES_MS = [1000, 2000, 4000, 8000];
const RETRIES_GAP_MS = 5000;

/** One key's debts on their way. */
export interface Payment {
  waiters: Waiters;
  /** The request that makes it may die unheard, so by this time it counts as over. */
  endsByMs: number;
  isAnswered?: boolean;
  failure?: NoAnswer;
}

/** Pays a key's debts, or waits for the request that does. It gives the failure, if the object is still down. */
export async function pay(context: FallbackContext, key: string): Promise<NoAnswer | undefined> {
  const payment = startPayment(context, key);
  if (!payment || payment.isAnswered) return undefined;
  const { timeoutMs } = context.backend;
  await payment.waiters.wait(2 * timeoutMs);
  return payment.isAnswered ? undefined : (payment.failure ?? NoAnswer.after(timeoutMs));
}

/** Tries the keys that have waited longest, off the request's path. Their own callers may never come back here. */
export function paySome(context: FallbackContext): void {
  const { host, outages } = context;
  if (host.now() < outages.nextRoundAtMs) return;
  outages.nextRoundAtMs = host.now() + ROUND_GAP_MS;
  for (const key of [...outages.debts.keys()].slice(0, KEYS_PER_ROUND)) startPayment(context, key);
}

/** Keeps the present request alive to try again, in case it is the isolate's last. */
export function payLater(context: FallbackContext): void {
  const { host, outages } = context;
  if (outages.debts.size === 0 || host.now() < outages.nextRetriesAtMs) return;
  outages.nextRetriesAtMs = host.now() + RETRIES_GAP_MS;
  async function retry(): Promise<void> {
    for (const pauseMs of RETRY_PAUSES_MS) {
      await sleep(host, pauseMs);
      if (outages.debts.size === 0) break;
      paySome(context);
    }
    // Nobody is trying any more, so the next debt needs a request of its own.
    if (outages.debts.size === 0) outages.nextRetriesAtMs = 0;
  }
  host.waitUntil(retry());
}

export function startPayment(context: FallbackContext, key: string): Payment | undefined {
  const { host, outages } = context;
  const debts = outages.debts.get(key);
  if (!debts) return undefined;
  if (debts.payment && host.now() < debts.payment.endsByMs) return debts.payment;
  debts.dropLapsed(outages.counts.get(key), host.now());
  if (debts.isEmpty) return void outages.debts.delete(key);
  // The key becomes the last to be tried, so that one object that stays down holds up no other.
  outages.debts.set(key, debts);
  debts.payment = { waiters: new Waiters(host), endsByMs: 0 };
  host.waitUntil(carryOut(context, key, debts, debts.payment));
  return debts.payment;
}

/**
 * An object of the last release may not know a debt's period. That debt waits for the end of the deploy, and holds up
 * none of the key's other policies. Any other error would only be repeated.
 */
const isTooNew = (reply?: Replies[number]) => reply && "error" in reply && reply.error.status === 503;

async function carryOut(
  context: FallbackContext,
  key: string,
  debts: Debts,
  payment: Payment,
): Promise<void> {
  const { backend, host, outages } = context;
  function send(commands: Command[]): Promise<Replies> {
    payment.endsByMs = host.now() + 2 * backend.timeoutMs;
    return backend.sendAll(key, commands);
  }
  function hear(commands: Command[], replies: Replies): void {
    if (debts.isEmpty && outages.debts.get(key) === debts) outages.debts.delete(key);
    for (const [at, command] of commands.entries()) {
      const reply = replies[at] as Replies[number];
      if (!("error" in reply)) host.waitUntil(Promise.resolve(context.hear(key, command, reply)));
    }
  }
  /** Each lease has a command to itself, as two of one bucket may state different rates. */
  async function updateLeases(): Promise<void> {
    const calls = [...debts.leases].map((lease) => {
      const renewal = lease.term?.renewal;
      return lease.open(0, renewal?.wanted === 0 ? renewal : undefined, host.now());
    });
    const commands = calls.map(({ update }): Command => ({ op: "updateLeases", leaseUpdates: [update] }));
    let replies: Replies | undefined;
    debts.leases.clear();
    try {
      replies = await send(calls.length > 0 ? commands : [{ op: "inspect" }]);
      for (const [at, { lease }] of calls.entries()) if (isTooNew(replies[at])) debts.leases.add(lease);
      hear(commands, replies);
    } finally {
      for (const [at, call] of calls.entries()) {
        const { leaseStates } = (replies?.[at] ?? {}) as Partial<Reply<"updateLeases">>;
        call.lease.close(call, leaseStates?.[0], false, host.now());
        if (!replies) debts.leases.add(call.lease);
        // What the object has just said is free leaves out the charges that follow.
        else if (debts.commands.length > 0) call.lease.outdate();
      }
    }
  }

  try {
    // A sum that may have arrived must keep its size. So the leases or a read go first, and sums grow while that fails.
    await updateLeases();
    const sent = new Set<Debt>();
    for (;;) {
      const due = debts.commands.filter((debt) => !sent.has(debt)).slice(0, DEBTS_PER_CALL);
      if (due.length === 0) break;
      for (const debt of due) {
        debt.growsUntilMs = undefined;
        sent.add(debt);
      }
      const commands = due.map(({ command }) => command);
      const replies = await send(commands);
      const paid = new Set(due.filter((_, at) => !isTooNew(replies[at])));
      debts.commands = debts.commands.filter((debt) => !paid.has(debt));
      hear(commands, replies);
      // Requests that wait on would time out and add debts, so under steady traffic this would never end.
      payment.isAnswered = true;
      payment.waiters.wakeAll();
    }
    payment.isAnswered = true;
  } catch (error) {
    if (!(error instanceof NoAnswer)) throw error;
    payment.failure = error;
  } finally {
    // A failure has a stack trace, which would be kept for each of thousands of keys.
    if (debts.payment === payment) debts.payment = undefined;
    payment.waiters.wakeAll();
  }
}

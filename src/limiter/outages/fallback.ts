import { hasSlots } from "../../algorithms/rate.ts";
import type { Check, Command, Reply } from "../../engine/protocol.ts";
import { unwrap, WeirError } from "../../error.ts";
import { bucketOf } from "../../rules/policy.ts";
import { type Backend, type BatchBackend, NoAnswer } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import { refile } from "../directory.ts";
import { type Host, newId } from "../host.ts";
import type { Lease } from "../leases/lease.ts";
import { Memory } from "../leases/memory.ts";
import { Debts } from "./debts.ts";
import { LocalCount } from "./local-count.ts";
import { decideLocally, defer, handInLocally, keepPostponed } from "./on-error.ts";
import { pay, payLater, paySome, startPayment } from "./payments.ts";

/** A whole engine for each key takes several kilobytes. One that is dropped starts again from what was heard. */
const MAX_COUNTED_KEYS = 2048;
const MAX_INDEBTED_KEYS = 10_000;
/** A site's many visitors must not crowd out what is to be billed. Past this, an overdraft waits for its key's next check. */
const MAX_OVERDRAWN_KEYS = 1000;

/** What an isolate keeps for the keys whose objects have failed, and when it may next try to pay them. */
export const newOutages = () => ({
  counts: new BoundedMap<string, LocalCount>(MAX_COUNTED_KEYS),
  debts: new BoundedMap<string, Debts>(MAX_INDEBTED_KEYS),
  nextRoundAtMs: 0,
  nextRetriesAtMs: 0,
});

export interface FallbackContext {
  backend: BatchBackend;
  host: Host;
  memory: Memory;
  outages: ReturnType<typeof newOutages>;
  countOf(key: string): LocalCount;
  debtsOf(key: string): Debts;
  hear(key: string, command: Command, reply: Reply): Reply | Promise<Reply>;
}

export interface Fallback extends Backend {
  /** Takes a reply that came after its call was given up. */
  takeLate(key: string, command: Command, reply: Reply): void;
  /** Makes a debt of a lease whose update has failed. */
  owe(lease: Lease): void;
}

/**
 * Decides checks by their `onError` when the key's object cannot. Any other command then fails.
 *
 * What is granted meanwhile is owed to the object. With 3 permits left of a quota:
 *
 *     a check    the object grants, and says that 2 remain
 *     a check    the call fails. The isolate grants, has 1 left, and owes 1
 *     a check    the debt goes first, and fails, so the check is not sent. The isolate grants, and owes 2
 *     a check    the debt goes first, and is charged. The object refuses the check
 */
export function withFallback(
  backend: BatchBackend,
  host: Host,
  memory = new Memory(host),
  outages = newOutages(),
): Fallback {
  const { counts, debts } = outages;
  const countOf = (key: string) => counts.keep(key, () => new LocalCount(key, host, memory));
  const debtsOf = (key: string) => debts.keep(key, () => new Debts());
  const context: FallbackContext = { backend, host, memory, outages, countOf, debtsOf, hear };

  function hear(key: string, command: Command, reply: Reply, askedAtSerial = memory.serial) {
    memory.hear(key, command, reply, askedAtSerial);
    if (!debts.has(key) && counts.get(key)?.keepOnlySlots() === false) counts.delete(key);
    return reply.mark ? refile(fallback, key, command, reply) : reply;
  }

  /** `slots` are the checks that were given their ids here. If the answer is lost, their slots are released. */
  function call(key: string, command: Command, slots?: Check[]): Promise<Reply> {
    const askedAtSerial = memory.serial;
    return backend.send(key, command).then(
      (reply) => {
        if (debts.size > 0) paySome(context);
        return hear(key, command, reply, askedAtSerial);
      },
      (error) => {
        const failure = failureOf(error, command);
        for (const slot of slots ?? [])
          debtsOf(key).defer({ op: "endSlot", ...bucketOf(slot), id: slot.id as string });
        if (slots) startPayment(context, key);
        return fallBack(key, command, failure, true);
      },
    );
  }

  /** An admin's block, or the end of a slot, is worth trying even if the debts have just failed. */
  async function callAfterDebts(key: string, command: Command, slots?: Check[]): Promise<Reply> {
    const failure = await pay(context, key);
    const needsDebts = command.op === "check" || command.op === "charge" || command.op === "settle";
    return failure && needsDebts ? fallBack(key, command, failure, false) : call(key, command, slots);
  }

  const send: typeof call = (key, command, slots) =>
    (debts.has(key) ? callAfterDebts : call)(key, command, slots);

  function fallBack(key: string, command: Command, failure: NoAnswer, wasSent: boolean): Reply {
    if (command.op === "check" || command.op === "postpone") {
      host.logOutage("degraded", failure.cause, { policies: command.checks.map(({ policy }) => policy) });
      const decisions =
        command.op === "check"
          ? decideLocally(context, key, command, failure)
          : keepPostponed(command, host.now());
      payLater(context);
      return { decisions };
    }
    host.logOutage("object-failed", failure.cause, { op: command.op });
    defer(context, key, command, wasSent);
    payLater(context);
    throw failure;
  }

  const sendAndForget = (key: string, command: Command) => host.waitUntil(call(key, command).catch(() => {}));

  /** A call whose answer is lost may have taken slots, which nobody could release if the object had named them. */
  function takeSlots(key: string, command: Command<"check">): Promise<Reply> {
    const checks = command.checks.map((check) =>
      isNamelessSlot(check) ? { ...check, id: newId(host) } : check,
    );
    const slots = checks.filter((check) => !command.checks.includes(check));
    return send(key, { ...command, checks }, slots);
  }

  /** A slot that was granted here during an outage is not the object's. */
  async function tendSlot(key: string, command: Command<"endSlot" | "renewSlot">): Promise<Reply> {
    const reply = hasSlots(command.rate) ? unwrap(countOf(key).run(command)) : undefined;
    if (!reply?.wasHeld) return send(key, command);
    sendAndForget(key, command);
    return reply;
  }

  const fallback: Fallback = {
    send(key, command) {
      if (command.op === "check" && !command.peek && command.checks.some(isNamelessSlot))
        return takeSlots(key, command);
      if ((command.op === "endSlot" || command.op === "renewSlot") && counts.has(key))
        return tendSlot(key, command);
      // A command's grants all come from one check, so the first speaks for the rest.
      if (command.op === "handIn" && (command.refund[0] ?? command.keep[0])?.local)
        return Promise.resolve(handInLocally(context, key, command));
      return send(key, command);
    },

    takeLate(key, command, reply) {
      if (reply.mark) host.waitUntil(refile(fallback, key, command, reply));
      if (command.op !== "check") return;
      // The caller was refused, or was granted here and is owed for. Either way the object's grant is nobody's.
      const refund = (reply as Reply<"check">).decisions.flatMap(({ grant }) => grant ?? []);
      if (refund.length > 0) sendAndForget(key, { op: "handIn", refund, keep: [] });
      else memory.hear(key, command, reply, 0);
    },

    owe(lease) {
      if (lease.term || debts.size < MAX_OVERDRAWN_KEYS) debtsOf(lease.check.key).leases.add(lease);
      payLater(context);
    },
  };
  return fallback;
}

const isNamelessSlot = ({ rate, id, cost }: Check) => hasSlots(rate) && id === undefined && cost > 0;

/** Throws what is no failure of the object. One that is too old to judge a check has failed it. */
function failureOf(error: unknown, { op }: Command): NoAnswer {
  if (error instanceof NoAnswer) return error;
  if (op === "check" && error instanceof WeirError && error.status === 503) return new NoAnswer(error);
  throw error;
}

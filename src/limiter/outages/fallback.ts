import { hasSlots } from "../../algorithms/rate.ts";
import type { Check, Command, Reply } from "../../engine/protocol.ts";
import { unwrap, WeirError } from "../../error.ts";
import { bucketOf } from "../../rules/policy.ts";
import { type Backend, type BatchBackend, NoAnswer } from "../backend.ts";
import { type Host, newId } from "../host.ts";
import { Payer } from "./payer.ts";
import { StandIn } from "./stand-in.ts";

export interface Fallback extends Backend {
  /** Takes a reply that came after its call was given up. */
  takeLate(key: string, command: Command, reply: Reply): void;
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
export function withFallback(backend: BatchBackend, host: Host, standIn = new StandIn(host)): Fallback {
  const { debts, heard, local } = standIn;
  const payer = new Payer(backend, host, debts, (key, command, reply) => standIn.hear(key, command, reply));
  const sendAndForget = (key: string, command: Command) =>
    host.waitUntil(backend.send(key, command).catch(() => {}));

  function call(key: string, command: Command, onLost?: () => void): Promise<Reply> {
    const askedAtSerial = heard.serial;
    return backend.send(key, command).then(
      (reply) => {
        standIn.hear(key, command, reply, askedAtSerial);
        if (debts.byKey.size > 0) payer.paySome();
        return reply;
      },
      (error) => {
        const failure = failureOf(error, command);
        onLost?.();
        return fallBack(key, command, failure, true);
      },
    );
  }

  /** An admin's block, or the end of a slot, is worth trying even if the debts have just failed. */
  async function callAfterDebts(key: string, command: Command, onLost?: () => void): Promise<Reply> {
    const failure = await payer.pay(key);
    const needsDebts = command.op === "check" || command.op === "charge" || command.op === "settle";
    return failure && needsDebts ? fallBack(key, command, failure, false) : call(key, command, onLost);
  }

  const send: typeof call = (key, command, onLost) =>
    (debts.byKey.has(key) ? callAfterDebts : call)(key, command, onLost);

  function fallBack(key: string, command: Command, failure: NoAnswer, wasSent: boolean): Reply {
    if (command.op === "check" || command.op === "postpone") {
      host.logOutage("degraded", failure.cause, { policies: command.checks.map(({ policy }) => policy) });
      const decisions =
        command.op === "check" ? standIn.decide(key, command, failure) : standIn.keepPostponed(command);
      payer.payLater();
      return { decisions };
    }
    host.logOutage("object-failed", failure.cause, { op: command.op });
    standIn.defer(key, command, wasSent);
    payer.payLater();
    throw failure;
  }

  /** A call whose answer is lost may have taken slots, which nobody could release if the object had named them. */
  function takeSlots(key: string, command: Command<"check">): Promise<Reply> {
    const checks = command.checks.map((check) =>
      isNamelessSlot(check) ? { ...check, id: newId(host) } : check,
    );
    return send(key, { ...command, checks }, () => {
      for (const check of checks.filter((one, at) => one !== command.checks[at])) {
        const ending = { op: "endSlot", ...bucketOf(check), id: check.id as string } as const;
        const owe = () => {
          debts.defer(key, ending);
          payer.payLater();
        };
        host.waitUntil(backend.send(key, ending).catch(owe));
      }
    });
  }

  /** A slot that was granted here during an outage is not the object's. */
  async function tendSlot(key: string, command: Command<"endSlot" | "renewSlot">): Promise<Reply> {
    const reply = hasSlots(command.rate) ? unwrap(local.run(key, command)) : undefined;
    if (!reply?.wasHeld) return send(key, command);
    sendAndForget(key, command);
    return reply;
  }

  return {
    send(key, command) {
      if (command.op === "check" && !command.peek && command.checks.some(isNamelessSlot))
        return takeSlots(key, command);
      if ((command.op === "endSlot" || command.op === "renewSlot") && local.has(key))
        return tendSlot(key, command);
      // A command's grants all come from one check, so the first speaks for the rest.
      if (command.op === "handIn" && (command.refund[0] ?? command.keep[0])?.local)
        return Promise.resolve(standIn.release(key, command));
      return send(key, command);
    },

    // The caller was refused, or was granted here and is owed for. Either way the object's grant is nobody's.
    takeLate(key, command, reply) {
      if (command.op !== "check") return;
      const refund = (reply as Reply<"check">).decisions.flatMap(({ grant }) => grant ?? []);
      if (refund.length > 0) sendAndForget(key, { op: "handIn", refund, keep: [] });
      else heard.note(key, command, reply, 0, host.now());
    },
  };
}

const isNamelessSlot = ({ rate, id, cost }: Check) => hasSlots(rate) && id === undefined && cost > 0;

/** Throws what is no failure of the object. One that is too old to judge a check has failed it. */
function failureOf(error: unknown, { op }: Command): NoAnswer {
  if (error instanceof NoAnswer) return error;
  if (op === "check" && error instanceof WeirError && error.status === 503) return new NoAnswer(error);
  throw error;
}

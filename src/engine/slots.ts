import { permitsAt } from "../algorithms/grant-log.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { remaining } from "../algorithms/room.ts";
import { book, refund } from "../algorithms/usage.ts";
import { WeirError } from "../error.ts";
import type { Bucket } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { holds, refundEverywhere } from "./rate-change.ts";

/* A slot is a grant under a limit on concurrency. Its id finds it, and it lasts while its bucket still counts it. */

export function isSlotHeld(bucket: Bucket, grant: Grant): boolean {
  const { meter, queue } = bucket.usage;
  const log = grant.dueAtMs > meter.atMs ? queue : meter.log;
  return holds(bucket, grant) && log !== undefined && permitsAt(log, grant.dueAtMs) >= grant.permits;
}

export function endSlot(state: KeyState, command: Command<"endSlot">, nowMs: number): Reply<"endSlot"> {
  const { bucket, name, row } = findSlot(state, command, nowMs);
  if (!row) return { wasHeld: false, remaining: remaining(bucket.usage) };
  const freed = refundEverywhere(bucket, row.grant);
  state.put(freed);
  state.ids.update(name, { ...row, settledCost: 0 });
  return { wasHeld: true, remaining: remaining(freed.usage) };
}

/** A slot that has run out is not taken again, as somebody else may have it by now. */
export function renewSlot(state: KeyState, command: Command<"renewSlot">, nowMs: number): Reply<"renewSlot"> {
  const { bucket, name, row } = findSlot(state, command, nowMs);
  if (!row) return { wasHeld: false, remaining: remaining(bucket.usage) };
  const { grant } = row;
  const [usage, timing] = book(
    refund(bucket.usage, grant),
    grant.permits,
    nowMs,
    Math.max(nowMs, grant.dueAtMs),
  );
  state.put({ ...bucket, usage });
  state.markChanged();
  state.ids.add(name, { ...row, grant: { ...grant, ...timing } }, usage, nowMs);
  return { wasHeld: true, remaining: remaining(usage) };
}

function findSlot(state: KeyState, command: Command<"endSlot" | "renewSlot">, nowMs: number) {
  const bucket = state.view(command, nowMs);
  const { policy, client, usage } = bucket;
  if (!hasSlots(usage.rate)) {
    const cause = `"${policy}" is "${usage.rate.algorithm}", and only "concurrency" has slots`;
    throw new WeirError(400, `policy: ${cause}; to give permits back, use settle`);
  }
  const name = { policy, client, id: command.id };
  const row = state.ids.find(name, nowMs);
  const isHeld = row && row.settledCost === undefined && isSlotHeld(bucket, row.grant);
  return { bucket, name, row: isHeld ? row : undefined };
}

/** Slots are taken and released whole, so nothing else may count them. */
export function requirePermits({ policy, usage }: Bucket, operation: string): void {
  if (hasSlots(usage.rate))
    throw new WeirError(400, `policy: "${policy}" limits concurrency, and ${operation} is for rates`);
}

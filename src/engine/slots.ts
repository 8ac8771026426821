import { remaining } from "../algorithms/availability.ts";
import { book, refund } from "../algorithms/count.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { WeirError } from "../error.ts";
import type { Bucket } from "./bucket.ts";
import { addId, findId, isSlotHeld } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import type { Command } from "./protocol.ts";
import { refundEverywhere } from "./rate-change.ts";

/**
 * Releases or renews a slot, which is a grant under a limit on concurrency. One that has run out is not taken again, as
 * somebody else may have it by now.
 */
export function changeSlot(state: KeyState, command: Command<"endSlot" | "renewSlot">, nowMs: number) {
  let bucket = state.view(command, nowMs);
  const { policy, count } = bucket;
  if (!hasSlots(count.rate)) {
    const cause = `"${policy}" is "${count.rate.algorithm}", and only "concurrency" has slots`;
    throw new WeirError(400, `policy: ${cause}; to give permits back, use settle`);
  }
  const known = findId(state, bucket, command.id, nowMs);
  if (!known || known.settledCost !== undefined || !isSlotHeld(bucket, known.grant))
    return { wasHeld: false, remaining: remaining(count) };

  const { grant } = known;
  if (command.op === "endSlot") {
    bucket = refundEverywhere(bucket, grant);
    state.tables.ids.put({ ...known, settledCost: 0 });
  } else {
    const dueAtMs = Math.max(nowMs, grant.dueAtMs);
    const [renewed, timing] = book(refund(count, grant), grant.permits, nowMs, dueAtMs);
    bucket = { ...bucket, count: renewed };
    addId(state, bucket, { ...known, grant: { ...grant, ...timing } }, nowMs);
  }
  state.put(bucket);
  return { wasHeld: true, remaining: remaining(bucket.count) };
}

/** Slots are taken and released whole, so nothing else may count them. */
export function requirePermits({ policy, count }: Bucket, operation: string): void {
  if (hasSlots(count.rate))
    throw new WeirError(400, `policy: "${policy}" limits concurrency, and ${operation} is for rates`);
}

import * as v from "valibot";
import type { Clock } from "../clock.ts";
import { expected, parse } from "../config/parse.ts";
import { WeirError } from "../error.ts";
import { HeldSlots, renewalGapMs, type Slot } from "../limiter/slot-keeper.ts";
import type { CheckRequest, Decision } from "../operations/public-types.ts";
import { checkByTurns } from "./acquire.ts";
import { refusalError } from "./refusal-error.ts";
import type { Send } from "./transports/send.ts";

/** What runs while a slot is held. The signal aborts if the slot is lost, as when Weir cannot be reached to renew it. */
export type SlotWork<Result> = (signal: AbortSignal, decision: Decision) => Result | Promise<Result>;

export async function withSlot<Result>(
  send: Send,
  clock: Clock,
  request: CheckRequest,
  work: SlotWork<Result>,
): Promise<Result> {
  parse(v.function(expected("a function to run while the slot is held")), work, "work");
  const { decision, sinceMs } = await checkByTurns(send, clock, request ?? {});
  if (!decision.allowed) throw refusalError(decision);
  if (!decision.unit)
    throw new WeirError(400, `policy: "${decision.policy}" has no slots; it needs algorithm "concurrency"`);
  const lost = new AbortController();
  // Weir does not count the slot of a degraded grant, so there is none to lose.
  const onLost = () =>
    decision.degraded || lost.abort(new WeirError(409, `"${decision.policy}": the slot has run out`));
  const { release } = new HeldSlots(slotsOf(send, [request], [decision]), clock, { sinceMs, onLost });
  try {
    return await work(lost.signal, decision);
  } finally {
    await release();
  }
}

/** The slots among the granted checks. */
export function slotsOf(send: Send, requests: readonly CheckRequest[], decisions: Decision[]): Slot[] {
  return decisions.flatMap(({ unit, id, periodMs }, at) => {
    if (!unit || id === undefined) return [];
    const { policy, key, client, id: callersId } = requests[at] as CheckRequest;
    const named = { policy, key, client, id };
    return {
      holdMs: periodMs,
      isNamedByCaller: callersId !== undefined,
      // A session that closed between renewals would make each of them one of a request's 32 calls to bindings.
      renew: async () => (await send("renew", named, renewalGapMs(periodMs))).renewed,
      release: () => send("release", named),
    };
  });
}

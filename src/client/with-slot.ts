import * as v from "valibot";
import { MAX_WAIT_MS } from "../bounds.ts";
import { type Clock, sleep } from "../clock.ts";
import { expected, parse } from "../config/parse.ts";
import { WeirError } from "../error.ts";
import { keepSlots, renewalGapMs, type Slot } from "../limiter/slot-keeper.ts";
import type { Decision, ReleaseAnswer, RenewAnswer } from "../operations/answers.ts";
import type { CheckRequest } from "../operations/requests.ts";
import { refusalError } from "./refusal-error.ts";
import type { Send } from "./transports/send.ts";

/** What runs while a slot is held. The signal aborts if the slot is lost, as when Weir cannot be reached to renew it. */
export type SlotWork<Result> = (signal: AbortSignal, decision: Decision) => Result | Promise<Result>;

const slotWork = v.function(expected("a function to run while the slot is held"));

export async function withSlot<Result>(
  send: Send,
  clock: Clock,
  request: CheckRequest,
  work: SlotWork<Result>,
): Promise<Result> {
  parse(slotWork, work, "work");
  const { decision, sinceMs } = await waitForSlot(send, clock, request);
  if (!decision.allowed) throw refusalError(decision);
  if (!decision.unit)
    throw new WeirError(400, `policy: "${decision.policy}" has no slots; it needs algorithm "concurrency"`);
  const lost = new AbortController();
  // Weir does not count the slot of a degraded grant, so there is none to lose.
  const onLost = () =>
    decision.degraded || lost.abort(new WeirError(409, `"${decision.policy}": the slot has run out`));
  const release = keepSlots(slotsOf(send, [request], [decision]), clock, { sinceMs, onLost });
  try {
    return await work(lost.signal, decision);
  } finally {
    await release();
  }
}

/** There is no queue for slots, so a caller that may wait asks again as it is advised. */
async function waitForSlot(send: Send, clock: Clock, request: CheckRequest) {
  const deadlineMs = clock.now() + Math.min(Number(request?.maxWaitMs ?? 0), MAX_WAIT_MS);
  for (;;) {
    const sinceMs = clock.now();
    const decision = await send<Decision>("check", request ?? {});
    const { reason, retryAfterMs, unit } = decision;
    const isWorthWaiting = !decision.allowed && unit && reason === "limited" && retryAfterMs !== null;
    if (!isWorthWaiting || clock.now() + retryAfterMs > deadlineMs) return { decision, sinceMs };
    await sleep(clock, retryAfterMs);
  }
}

/** The slots among the granted checks. */
export function slotsOf(send: Send, requests: readonly CheckRequest[], decisions: Decision[]): Slot[] {
  return decisions.flatMap(({ unit, id, periodMs }, at) => {
    if (!unit || id === undefined) return [];
    const { policy, key, client } = requests[at] as CheckRequest;
    const named = { policy, key, client, id };
    return {
      holdMs: periodMs,
      // A session that closed between renewals would make each of them one of a request's 32 calls to bindings.
      renew: async () => (await send<RenewAnswer>("renew", named, renewalGapMs(periodMs))).renewed,
      release: () => send<ReleaseAnswer>("release", named),
    };
  });
}

import * as v from "valibot";
import { MAX_WAIT_MS } from "../bounds.ts";
import { type Clock, sleep } from "../clock.ts";
import { expected, parse } from "../config/parse.ts";
import { askByTurns } from "../limiter/take-turns.ts";
import type { CheckRequest, Decision } from "../operations/public-types.ts";
import type { Send } from "./transports/send.ts";

const DEFAULT_MAX_WAIT_MS = 30_000;

export const optionalSignal = v.optional(
  v.custom<AbortSignal>((input) => input instanceof AbortSignal, expected("an AbortSignal")),
);

/**
 * Reserves the permits, and waits for them in the caller's process. A signal cannot cross RPC and not every disconnect
 * reaches a Worker, so only waiting here lets an abort give permits back on every transport.
 */
export async function acquire(
  send: Send,
  clock: Clock,
  request: CheckRequest,
  signal?: AbortSignal,
  { asksAboutPauses = true } = {},
): Promise<Decision> {
  parse(optionalSignal, signal, "signal")?.throwIfAborted();
  const { maxWaitMs = DEFAULT_MAX_WAIT_MS } = request;
  // With an id, a stream's slice is safe to send again when its session breaks, and an abort can give back any grant.
  const ownId = request.id ?? (signal && maxWaitMs > 0 ? crypto.randomUUID() : undefined);
  let { decision } = await checkByTurns(send, clock, { ...request, maxWaitMs, id: ownId }, signal);
  if (!decision.allowed) return decision;
  const id = decision.id ?? ownId;

  // A failure to give the permits back is ignored. That only admits less, and the caller must still hear why it ended.
  async function giveBack(): Promise<void> {
    const { policy, key, client } = request;
    // Another call with the caller's id may be about to use these permits, whether it came before this one or after.
    const isCallersId = id === request.id;
    const undoing = { policy, key, client, id, cost: 0, ...(isCallersId && { unlessRepeated: true }) };
    if (!(isCallersId && decision.replayed)) await send("settle", undoing).catch(() => {});
  }

  /** The permits are granted, so if Weir cannot be asked the caller goes ahead. */
  async function pausedMs(): Promise<number> {
    if (!asksAboutPauses || decision.id === undefined) return 0;
    const latest = await send("peek", { ...request, id }).catch(() => undefined);
    signal?.throwIfAborted();
    return latest?.paused && latest.replayed ? latest.waitMs : 0;
  }

  try {
    for (let { waitMs } = decision; waitMs > 0; ) {
      await sleep(clock, waitMs, signal);
      waitMs = await pausedMs();
      if (waitMs === 0) break;
      decision = { ...decision, paused: true, waitMs: decision.waitMs + waitMs };
      if (decision.waitMs <= maxWaitMs) continue;
      await giveBack();
      const { id: _id, ...refused } = decision;
      return { ...refused, allowed: false, reason: "limited", retryAfterMs: waitMs, waitMs: 0 };
    }
    return decision;
  } catch (reason) {
    await giveBack();
    throw reason;
  }
}

/** Checks, and again while every slot is taken and the caller may wait. `sinceMs` is when the last check was sent. */
export function checkByTurns(send: Send, clock: Clock, request: CheckRequest, signal?: AbortSignal) {
  const { policy, key, client, maxWaitMs } = request;
  const name = [typeof policy === "object" ? policy?.name : policy, key, client].map(String).join("\n");
  return askByTurns(clock, name, {
    clock,
    maxWaitMs: Math.min(Number(String(maxWaitMs)) || 0, MAX_WAIT_MS),
    signal,
    ask: async () => ({ sinceMs: clock.now(), decision: await send("check", request) }),
    roomAfter({ decision: { allowed, unit, reason, remaining } }) {
      if (allowed) return Math.max(1, remaining);
      return unit && reason === "limited" ? 0 : Infinity;
    },
  });
}

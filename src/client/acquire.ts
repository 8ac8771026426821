import * as v from "valibot";
import { type Clock, sleep } from "../clock.ts";
import { expected, parse } from "../config/parse.ts";
import type { Decision } from "../operations/answers.ts";
import type { CheckRequest } from "../operations/requests.ts";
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
): Promise<Decision> {
  parse(optionalSignal, signal, "signal")?.throwIfAborted();
  const { maxWaitMs = DEFAULT_MAX_WAIT_MS } = request;
  // An id costs a stored row, so only a wait that can be aborted gets one.
  const id = request.id ?? (signal && maxWaitMs > 0 ? crypto.randomUUID() : undefined);
  const decision = await send<Decision>("check", { ...request, maxWaitMs, id });
  if (!decision.allowed) return decision;
  try {
    if (decision.waitMs > 0) await sleep(clock, decision.waitMs, signal);
    return decision;
  } catch (reason) {
    const { policy, key, client } = request;
    // Another call with the caller's id may be about to use these permits, whether it came before this one or after.
    const isCallersId = id === request.id;
    const undoing = { policy, key, client, id, cost: 0, ...(isCallersId && { unlessRepeated: true }) };
    // A failure to give the permits back is ignored. That only admits less, and the caller must still hear of its
    // abort.
    if (!(isCallersId && decision.replayed)) await send("settle", undoing).catch(() => {});
    throw reason;
  }
}

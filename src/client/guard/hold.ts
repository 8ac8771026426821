import { type BodyReader, IS_WORKER, inRuntimeStream, untilBodyEnds } from "../../http/body-end.ts";
import { HeldSlots, type Lifetime } from "../../limiter/slot-keeper.ts";
import type { JointDecision } from "../../operations/answers.ts";
import { clockOf, connect } from "../transports/transport.ts";
import { slotsOf } from "../with-slot.ts";
import type { Call } from "./call.ts";
import type { Corrections } from "./corrections.ts";
import type { Answer } from "./steps.ts";

/** A visitor may vanish with no sign from the runtime, so a body in which nothing moves for this long loses its slots. */
const MAX_STILL_MS = 3_600_000;

export function hasSlots(answer: Answer): boolean {
  return (
    answer.allowed &&
    ("decisions" in answer ? answer.decisions.some(hasSlots) : Boolean(answer.unit && answer.id))
  );
}

/** A request that was granted slots, or permits that may be corrected. */
interface Holder {
  call: Call;
  joint: JointDecision;
  corrections: Corrections | undefined;
  request: Request;
}

/** Holds what a request was granted. A visitor that leaves does not stop its handler, so that lasts until it has ended. */
export function hold({ call, joint, corrections, request }: Holder, lifetime?: Lifetime) {
  // One connection makes all the renewals, so that over a binding they share a session.
  const slots = slotsOf(connect(call.transport)(), call.stated, joint.decisions);
  // With no slots this only keeps the Worker alive, which it must go on doing when the visitor has left.
  const left = slots.length > 0 ? request.signal : undefined;
  const held = new HeldSlots(slots, clockOf(call.transport), { left, lifetime });
  corrections?.keepAliveBy(lifetime);

  /**
   * The handler's response, releasing the slots when its body ends. A WebSocket's response has no body. `hasFailed` is
   * for a framework that catches what its handlers throw.
   */
  async function around(handler: () => Response | Promise<Response>, hasFailed?: () => boolean) {
    // Only the handler sees an upload move, and it may be waiting for one that never ends.
    if (left && request.body && !left.aborted) held.releaseAfter(MAX_STILL_MS);
    try {
      const response = await handler();
      // This is awaited, so that the visitor's next request finds its permits back.
      await corrections?.judge(hasFailed?.() ? undefined : response.status);
      const lastsIntoBody = slots.length > 0 || (lifetime && corrections?.isOpen());
      if (lastsIntoBody && response.body && request.method !== "HEAD")
        return untilEnd(response, response.body);
      await held.release();
      return response;
    } catch (error) {
      await corrections?.judge(undefined);
      await held.release();
      throw error;
    }
  }

  /** As `around`, for work that gives no `Response` to pass on. If it does not say its status, it counts. */
  async function until(end: Promise<unknown>): Promise<void> {
    const [outcome] = await Promise.allSettled([end]);
    if (outcome.status === "rejected") await corrections?.judge(undefined);
    else if (typeof outcome.value === "number") await corrections?.judge(outcome.value);
    await held.release();
  }

  function untilEnd(response: Response, source: ReadableStream<Uint8Array>): Response {
    const lengthBytes = bindingLengthOf(response);
    // A Worker with no `lifetime` is stopped when its visitor has gone, so it has no need to hear of that.
    const isPiped = IS_WORKER && (lifetime !== undefined || lengthBytes !== undefined);
    const end = { onEnd: held.release, lengthBytes, disconnected: request.signal };
    const body = untilBodyEnds(watched(source, isPiped), end);
    return new Response(isPiped ? inRuntimeStream(body, lengthBytes) : body, response);
  }

  /** Other middleware may drop a response. A server begins to read at once, so one that is unread for `maxHold` was. */
  function watched(body: ReadableStream<Uint8Array>, isPiped: boolean): BodyReader {
    const reader = body.getReader();
    const unreadMs = Math.min(...slots.map(({ holdMs }) => holdMs), MAX_STILL_MS);
    let isReadAhead = isPiped;
    held.releaseAfter(unreadMs);
    return {
      async read() {
        held.releaseAfter(MAX_STILL_MS);
        const part = await reader.read();
        if (isReadAhead) held.releaseAfter(unreadMs);
        isReadAhead = false;
        return part;
      },
      cancel(reason) {
        corrections?.linger();
        return reader.cancel(reason);
      },
    };
  }

  return { around, until, release: held.release };
}

/** The length that the body is sure to have as it is read here. */
function bindingLengthOf({ headers, url }: Response): number | undefined {
  const length = headers.get("Content-Length") ?? "";
  // A fetched body is decompressed as it is read, and its header still counts the compressed bytes.
  if (!/^\d+$/.test(length) || headers.has("Content-Encoding")) return undefined;
  // Workers ignore the header, so it is often left over from a body that has since been changed. Only a response that
  // comes straight from `fetch` has a URL.
  return IS_WORKER && !url ? undefined : Number(length);
}

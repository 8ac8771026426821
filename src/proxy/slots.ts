import { untilBodyEnds } from "../http/body-end.ts";
import { ask, type Context } from "../limiter/backend.ts";
import { keepSlots, type Slot } from "../limiter/slot-keeper.ts";
import type { Verdicts } from "../limiter/verdicts.ts";
import { bucketOf } from "../rules/policy.ts";
import { inLargeReads } from "./large-reads.ts";

/** Keeps the slots that a request was granted. The returned function releases them. */
export function keepSlotsOf(verdicts: Verdicts, { backend, host }: Context): () => Promise<void> {
  const slots: Slot[] = [];
  for (const [check, { unit, id, periodMs }] of verdicts) {
    if (!unit || id === undefined) continue;
    const named = { ...bucketOf(check), id };
    slots.push({
      holdMs: periodMs,
      renew: async () => (await ask(backend, check.key, { op: "renewSlot", ...named })).wasHeld,
      release: () => ask(backend, check.key, { op: "endSlot", ...named }),
    });
  }
  const release = keepSlots(slots, host);
  // A request whose client has left lives on only for work that it has declared by then.
  let finish: () => void;
  host.waitUntil(new Promise<void>((resolve) => (finish = resolve)));
  return () => release().then(finish);
}

/**
 * The response, releasing its slots when its body ends. The body must still be encoded. A WebSocket passes through the
 * runtime unseen, so its slot ends with its handshake.
 */
export async function releaseAtEnd(
  response: Response,
  release: () => Promise<void>,
  request: Request,
): Promise<Response> {
  const length = response.headers.get("Content-Length");
  if (!response.body || request.method === "HEAD" || length === "0") return release().then(() => response);
  const lengthBytes = length === null ? undefined : Number(length);
  const end = { onEnd: release, lengthBytes, disconnected: request.signal };
  let body = untilBodyEnds(inLargeReads(response.body), end);
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  if (lengthBytes !== undefined) body = body.pipeThrough(new FixedLengthStream(lengthBytes));
  const { status, statusText, headers } = response;
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}

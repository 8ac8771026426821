import { MAX_WAIT_MS } from "../bounds.ts";
import { inRuntimeStream, untilBodyEnds } from "../http/body-end.ts";
import { countsBytes } from "../rules/checks.ts";
import type { OriginCall } from "./forward.ts";
import { inLargeReads } from "./large-reads.ts";
import type { ProxyContext } from "./proxy.ts";

/** Cloudflare has given up on an origin that is still at work, and nobody will hear when that ends. */
const CLOUDFLARE_TIMEOUT = 524;

/**
 * The response, ending the request's slots when the origin is done with it. The body must still be encoded. A WebSocket
 * passes through the runtime unseen, so its slot ends with its handshake.
 */
export async function endWithOrigin(
  { live, route, grants }: ProxyContext,
  { response, answer, lateAnswer, deadline }: OriginCall,
): Promise<Response> {
  const { status, statusText, headers } = response;
  async function end(): Promise<void> {
    deadline.cancel();
    if (status === CLOUDFLARE_TIMEOUT) grants.abandon();
    else await grants.end();
  }
  if (lateAnswer) {
    deadline.cancel();
    grants.abandon();
    lateAnswer.then(({ body }) => body?.cancel()).then(end, end);
    return response;
  }
  const lengthBytes = headers.has("Content-Length") ? Number(headers.get("Content-Length")) : undefined;
  if (!answer || !response.body || live.method === "HEAD" || lengthBytes === 0)
    return end().then(() => response);

  // A visitor may vanish, or stop reading, with no word from the runtime. So a body ends when nothing moves for long.
  const stalled = new AbortController();
  deadline.onPassed = () => stalled.abort(new Error("nothing has moved for originTimeout"));
  // A paced body also stands still while Weir itself holds it up.
  if (route.limits.some(countsBytes)) deadline.durationMs += MAX_WAIT_MS;
  deadline.start();
  const source = inLargeReads(response.body);
  const body = untilBodyEnds(
    { read: () => source.read().finally(deadline.start), cancel: (reason) => source.cancel(reason) },
    { onEnd: end, lengthBytes, disconnected: AbortSignal.any([live.request.signal, stalled.signal]) },
  );
  return new Response(inRuntimeStream(body, lengthBytes), {
    status,
    statusText,
    headers,
    encodeBody: "manual",
  });
}

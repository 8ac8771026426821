import { MAX_WAIT_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { inRuntimeStream, untilBodyEnds } from "../http/body-end.ts";
import type { Grants } from "../limiter/grants.ts";
import { countsBytes } from "../rules/checks.ts";
import type { Forwarding } from "../rules/route.ts";
import type { Forwarded } from "./forward.ts";
import { inLargeReads } from "./large-reads.ts";

/** Cloudflare has given up on an origin that is still at work, and nobody will hear when that ends. */
const CLOUDFLARE_TIMEOUT = 524;

/**
 * The response, ending the request's slots when the origin is done with it. The body must still be encoded. A WebSocket
 * passes through the runtime unseen, so its slot ends with its handshake.
 */
export async function endWithOrigin(
  response: Response,
  { answer, lateAnswer, deadline }: Forwarded,
  request: Request,
  plan: Forwarding,
  grants: Grants,
): Promise<Response> {
  async function end(): Promise<void> {
    deadline.cancel();
    if (response.status === CLOUDFLARE_TIMEOUT) grants.abandon();
    else await grants.end();
  }
  if (lateAnswer) {
    deadline.cancel();
    grants.abandon();
    lateAnswer.then(({ body }) => body?.cancel()).then(end, end);
    return response;
  }
  const length = response.headers.get("Content-Length");
  if (answer instanceof WeirError || !response.body || request.method === "HEAD" || length === "0")
    return end().then(() => response);

  // A client may vanish, or stop reading, with no word from the runtime. So a body ends when nothing moves for long.
  const stalled = new AbortController();
  deadline.onPassed = () => stalled.abort(new Error("nothing has moved for originTimeout"));
  // A paced body also stands still while Weir itself holds it up.
  if (plan.limits.some(countsBytes)) deadline.durationMs += MAX_WAIT_MS;
  deadline.start();
  const lengthBytes = length === null ? undefined : Number(length);
  const source = inLargeReads(response.body);
  const body = untilBodyEnds(
    { read: () => source.read().finally(() => deadline.start()), cancel: (reason) => source.cancel(reason) },
    {
      onEnd: end,
      lengthBytes,
      disconnected: AbortSignal.any([request.signal, stalled.signal]),
    },
  );
  const { status, statusText, headers } = response;
  return new Response(inRuntimeStream(body, lengthBytes), {
    status,
    statusText,
    headers,
    encodeBody: "manual",
  });
}

import { algorithmOf, periodMsAt } from "../algorithms/algorithms.ts";
import type { Rate } from "../algorithms/rate.ts";
import { MAX_WAIT_MS } from "../bounds.ts";
import { Payer, sliceBytesOf } from "../client/payer.ts";
import { throttled } from "../client/throttle.ts";
import { sleep } from "../clock.ts";
import type { BucketDecision, Check } from "../engine/protocol.ts";
import type { BodyReader } from "../http/body-end.ts";
import { ask, type Context } from "../limiter/backend.ts";
import { decide } from "../limiter/decide.ts";
import type { Grants } from "../limiter/grants.ts";
import { bucketOf } from "../rules/policy.ts";
import { byobReaderOf, inLargeReads } from "./large-reads.ts";
import { pacedFile } from "./paced-file.ts";

/** How long a download waits to ask again, after a refusal that gives no time worth trusting. */
const RETRY_MS = 1000;

/**
 * The response, with its body flowing no faster than the bucket of each of these checks allows. The body must still be
 * encoded. `left` is the request's signal: the runtime does not cancel a body that is waiting for permits.
 */
export function pace(response: Response, grants: Grants, checks: Check[], left: AbortSignal): Response {
  if (!response.body) return new Response(null, response);
  const { status, statusText, headers } = response;
  const length = headers.get("Content-Length");
  let body = response.body;
  let hasLength = false;
  for (const check of checks) {
    const payer = payerOf(grants, check, left);
    const file = length === null || check.shadow ? undefined : byobReaderOf(body);
    if (file) body = pacedFile(file, Number(length), payer, payAdvance(grants, check, Number(length)));
    else if (check.shadow) body = payAfterwards(grants.context, check, inLargeReads(body));
    else body = throttled(inLargeReads(body), payer, grants.context.host);
    hasLength = file !== undefined;
  }
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  if (length !== null && !hasLength) body = body.pipeThrough(new FixedLengthStream(Number(length)));
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}

function payerOf(grants: Grants, check: Check, left: AbortSignal): Payer {
  const { context } = grants;
  const rate = () => rateInForce(context, check);

  /**
   * No byte goes unpaid, and a refusal must not end a download, so it waits and asks again. What does end one is
   * Cloudflare's bound on a request: 1,000 calls and 10 ms of CPU on Free, and by default 10,000 and 30 s on Paid.
   */
  async function acquire(bytes: number, cancelled: AbortSignal): Promise<BucketDecision | undefined> {
    const signal = AbortSignal.any([cancelled, left]);
    for (;;) {
      signal.throwIfAborted();
      const slice = sliceOf(check, bytes);
      const decision = (await decide(context, [slice], { hold: { signal } })).of(slice);
      const { reason, retryAfterMs } = decision;
      if (!reason) return decision;
      if (reason === "cost-exceeds-limit" && sliceBytesOf(await rate()) < bytes) return undefined;
      const pauseMs = reason === "limited" ? Math.min(retryAfterMs ?? 0, MAX_WAIT_MS) : RETRY_MS;
      await sleep(context.host, pauseMs, signal);
    }
  }

  // A decision with the policy's own figures most likely means that no other rate is stored, which saves asking.
  const own = check.rate as Rate;
  const { limit, periodMs } = grants.of(check);
  const isOwnRate = limit === own.limit && periodMs === periodMsAt(own, context.host.now());
  return new Payer({ rate, acquire }, context.host, isOwnRate ? own : undefined);
}

/**
 * What the bucket holds would go at once anyway, so up to a second of the rate is taken with one call in place of four.
 * It does not wait, or downloads that start together would queue behind each other's whole second.
 */
async function payAdvance(grants: Grants, check: Check, lengthBytes: number): Promise<number> {
  const { remaining, limit, periodMs } = grants.of(check);
  const secondBytes = Math.floor((limit * 1000) / periodMs);
  const bytes = Math.min(lengthBytes, remaining, secondBytes);
  if (!(bytes > secondBytes / 4)) return 0;
  // A download's slices take their turn at the object, and a lease would only hold them up.
  const { maxWaitMs: _wait, blockForMs: _block, leaseMs: _lease, overdraft: _overdraft, ...plain } = check;
  return (await decide(grants.context, [sliceOf(plain, bytes)])).isGranted ? bytes : 0;
}

/** A shadow policy may delay nobody, so its bytes pass freely and are paid for once the last has passed. */
function payAfterwards(context: Context, check: Check, source: BodyReader): ReadableStream<Uint8Array> {
  let bytes = 0;

  async function pay() {
    const rate = await rateInForce(context, check);
    // The cost is capped at the capacity, because pacing would at worst have left the bucket empty.
    const algorithm = algorithmOf(rate);
    const cost = algorithm.grantsAnyCost ? bytes : Math.min(bytes, algorithm.capacity(rate));
    await decide(context, [sliceOf(check, cost)]);
  }

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>) {
    const result = await source.read();
    if (result.done) {
      // This throws if the stream was cancelled, so only a finished response is paid for.
      controller.close();
      return context.host.waitUntil(pay());
    }
    bytes += result.value.byteLength;
    controller.enqueue(result.value);
  }

  return new ReadableStream({ pull, cancel: (reason) => source.cancel(reason) });
}

/** The request was granted, so from here on only the rate binds it: not a block, and not `onError = "deny"`. */
function sliceOf(check: Check, bytes: number): Check {
  const onError = check.onError === "deny" ? "local" : check.onError;
  return { ...check, onError, cost: bytes, provisional: undefined, ignoresBlocks: true };
}

/** If the object does not answer, this is the policy's own rate, by which the Worker then counts. */
async function rateInForce({ backend }: Context, check: Check): Promise<Rate> {
  const reply = await ask(backend, check.key, { op: "getRate", ...bucketOf(check) }).catch(() => undefined);
  return reply?.rate ?? (check.rate as Rate);
}

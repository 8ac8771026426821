import { algorithmOf, periodMsAt } from "../algorithms/algorithms.ts";
import type { Rate } from "../algorithms/rate.ts";
import { MAX_WAIT_MS } from "../bounds.ts";
import type { ChunkReader } from "../client/held-bytes.ts";
import { type Pacer, Payer, sliceBytesOf } from "../client/payer.ts";
import { throttled } from "../client/throttle.ts";
import { sleep } from "../clock.ts";
import type { BucketDecision, Check } from "../engine/protocol.ts";
import { ask, type Context } from "../limiter/backend.ts";
import { decide } from "../limiter/decide.ts";
import type { DecisionsByCheck } from "../limiter/verdicts.ts";
import { bucketOf } from "../rules/policy.ts";
import { byobReaderOf, inLargeReads } from "./large-reads.ts";
import { pacedFile } from "./paced-file.ts";

/** A download's slices wait their turn at the object, and a lease would only hold them up. */
const NO_TAB = { leaseMs: undefined, overdraft: undefined };
/** How long a download waits to ask again, after a refusal that gives no time worth trusting. */
const RETRY_MS = 1000;

/**
 * The response, with its body flowing no faster than each check's bucket allows. The body must still be encoded.
 * `admissions` has the decision with which each check let the request in. `disconnected` is the request's signal: the
 * runtime does not cancel a body that is waiting for permits.
 */
export function pace(
  response: Response,
  admissions: DecisionsByCheck,
  context: Context,
  disconnected: AbortSignal,
): Response {
  if (!response.body) return new Response(null, response);
  const length = response.headers.get("Content-Length");
  let body = response.body;
  let hasLength = false;
  for (const [check, decision] of admissions) {
    const payer = payerOf(check, decision, context, disconnected);
    const file = length === null || check.shadow ? undefined : byobReaderOf(body);
    if (file)
      body = pacedFile(file, Number(length), payer, payAdvance(check, decision, Number(length), context));
    else if (check.shadow) body = payAfterwards(inLargeReads(body), check, context);
    else body = throttled(inLargeReads(body), payer, context.host);
    hasLength = file !== undefined;
  }
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  if (length !== null && !hasLength) body = body.pipeThrough(new FixedLengthStream(Number(length)));
  const { status, statusText, headers } = response;
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}

/** A decision with the policy's own figures most likely means that no other rate is stored, which saves asking. */
function payerOf(
  check: Check,
  { limit, periodMs }: BucketDecision,
  context: Context,
  disconnected: AbortSignal,
): Payer {
  const rate = check.rate as Rate;
  const isOwnRate = limit === rate.limit && periodMs === periodMsAt(rate, context.host.now());
  return new Payer(pacerOf(check, context, disconnected), context.host, isOwnRate ? rate : undefined);
}

/**
 * What the bucket holds would go at once anyway, so up to a second of the rate is taken with one call in place of four.
 * It does not wait, or downloads that start together would queue behind each other's whole second.
 */
async function payAdvance(
  check: Check,
  admission: BucketDecision,
  lengthBytes: number,
  { backend }: Context,
): Promise<number> {
  const { remaining, limit, periodMs } = admission;
  const secondBytes = Math.floor((limit * 1000) / periodMs);
  const bytes = Math.min(lengthBytes, remaining, secondBytes);
  if (!(bytes > secondBytes / 4)) return 0;
  const checks = [{ ...sliceOf(check, bytes), maxWaitMs: undefined, blockForMs: undefined, ...NO_TAB }];
  const { decisions } = await ask(backend, check.key, { op: "check", checks, wantsGrants: true });
  return decisions[0]?.reason ? 0 : bytes;
}

function pacerOf(check: Check, context: Context, disconnected: AbortSignal): Pacer {
  const readRate = () => rateInForce(check, context);

  /**
   * No byte goes unpaid, and a refusal must not end a download, so it waits and asks again. What does end one is
   * Cloudflare's allowance for a request: 1,000 calls and 10 ms of CPU on Free, and by default 10,000 and 30 s on Paid.
   * docs/configuration.md gives the sizes and times that this comes to.
   */
  async function acquire(bytes: number, signal: AbortSignal): Promise<BucketDecision | undefined> {
    for (;;) {
      signal.throwIfAborted();
      const slice = sliceOf(check, bytes);
      const { byCheck } = await decide(context, [slice], { hold: { signal } });
      const decision = byCheck.get(slice) as BucketDecision;
      const { reason, retryAfterMs } = decision;
      if (!reason) return decision;
      if (reason === "cost-exceeds-limit" && sliceBytesOf(await readRate()) < bytes) return undefined;
      await sleep(
        context.host,
        reason === "limited" ? Math.min(retryAfterMs ?? 0, MAX_WAIT_MS) : RETRY_MS,
        signal,
      );
    }
  }

  return {
    rate: readRate,
    acquire: (bytes, cancelled) => acquire(bytes, AbortSignal.any([cancelled, disconnected])),
  };
}

/** A shadow policy may delay nobody, so its bytes pass freely and are paid for once the last has passed. */
function payAfterwards(source: ChunkReader, check: Check, context: Context): ReadableStream<Uint8Array> {
  let bytes = 0;

  async function pay() {
    const rate = await rateInForce(check, context);
    // The cost is capped at the capacity, because pacing would at worst have left the bucket empty.
    const algorithm = algorithmOf(rate);
    const cost = algorithm.grantsAnyCost ? bytes : Math.min(bytes, algorithm.capacity(rate));
    await ask(context.backend, check.key, { op: "check", checks: [sliceOf(check, cost)], wantsGrants: true });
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
async function rateInForce(check: Check, { backend }: Context): Promise<Rate> {
  const reply = await ask(backend, check.key, { op: "getRate", ...bucketOf(check) }).catch(() => undefined);
  return reply?.rate ?? (check.rate as Rate);
}

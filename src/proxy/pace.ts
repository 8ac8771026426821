import { algorithmOf } from "../algorithms/algorithms.ts";
import type { Rate } from "../algorithms/rate.ts";
import { MAX_WAIT_MS } from "../bounds.ts";
import type { ChunkReader } from "../client/held-bytes.ts";
import { sliceBytesOf } from "../client/slices.ts";
import { type Pacer, throttled } from "../client/throttle.ts";
import { sleep } from "../clock.ts";
import type { Check, Verdict } from "../engine/protocol.ts";
import { ask, type Context } from "../limiter/backend.ts";
import { decideInTurn } from "../limiter/in-turn.ts";
import { inLargeReads } from "./large-reads.ts";

/** How long a download waits to ask again, after a refusal that gives no time worth trusting. */
const RETRY_MS = 1000;

/**
 * The response, with its body flowing no faster than each check's bucket allows. The body must still be encoded.
 * `disconnected` is the request's signal: the runtime does not cancel a body that is waiting for permits.
 */
export function pace(
  response: Response,
  checks: Check[],
  context: Context,
  disconnected: AbortSignal,
): Response {
  if (!response.body) return new Response(null, response);
  const length = response.headers.get("Content-Length");
  const options = { clock: context.host, isFile: length !== null };
  let body = response.body;
  for (const check of checks) {
    const source = inLargeReads(body);
    body = check.shadow
      ? payAfterwards(source, check, context)
      : throttled(source, pacerOf(check, context, disconnected), options);
  }
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  if (length !== null) body = body.pipeThrough(new FixedLengthStream(Number(length)));
  const { status, statusText, headers } = response;
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}

function pacerOf(check: Check, context: Context, disconnected: AbortSignal): Pacer {
  const readRate = () => rateInForce(check, context);

  /**
   * No byte goes unpaid, and a refusal must not end a download, so it waits and asks again. What does end one is
   * Cloudflare's allowance for a request: 1,000 calls and 10 ms of CPU on Free, and by default 10,000 and 30 s on Paid.
   * docs/configuration.md gives the sizes and times that this comes to.
   */
  async function acquire(bytes: number, signal: AbortSignal): Promise<Verdict | undefined> {
    for (;;) {
      signal.throwIfAborted();
      const slice = sliceOf(check, bytes);
      const verdicts = await decideInTurn(context, [slice], { hold: { signal } });
      const verdict = verdicts.get(slice) as Verdict;
      const { reason, retryAfterMs } = verdict;
      if (!reason) return verdict;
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
    await ask(context.backend, check.key, { op: "check", claims: [sliceOf(check, cost)] });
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
async function rateInForce({ key, policy, rate }: Check, { backend }: Context): Promise<Rate> {
  const reply = await ask(backend, key, { op: "getRate", policy, rate }).catch(() => undefined);
  return reply?.rate ?? (rate as Rate);
}

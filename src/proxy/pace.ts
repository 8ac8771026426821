import { waitUntil } from "cloudflare:workers";
import { algorithmOf } from "../algorithms/algorithms.ts";
import type { Rate } from "../algorithms/rate.ts";
import { type Pacer, sliceBytesOf, throttle } from "../client/throttle.ts";
import { sleep, systemClock } from "../clock.ts";
import { decideInTurn } from "../limiter/all-or-nothing.ts";
import type { Check, Ruling } from "../limiter/check.ts";
import type { Decider } from "../limiter/decider.ts";
import type { Charge } from "../rules/charges.ts";

/** How long a download waits to ask again, after a refusal that gives no time worth trusting. */
const RETRY_MS = 1000;

/**
 * The response, with its body flowing no faster than each charge's bucket allows. The body must still be encoded.
 * `disconnected` is the request's signal: the runtime does not cancel a body that is waiting for permits.
 */
export function pace(
  response: Response,
  charges: Charge[],
  decider: Decider,
  disconnected: AbortSignal,
): Response {
  if (!response.body) return new Response(null, response);
  let body = response.body;
  for (const charge of charges) {
    const stream = charge.policy.shadow
      ? chargeAfterwards(charge, decider)
      : throttle(pacerOf(charge, decider, disconnected));
    body = body.pipeThrough(stream);
  }
  // The runtime ignores a Content-Length that is set by hand, and takes it from a stream of fixed length.
  const length = response.headers.get("Content-Length");
  if (length !== null) body = body.pipeThrough(new FixedLengthStream(Number(length)));
  const { status, statusText, headers } = response;
  return new Response(body, { status, statusText, headers, encodeBody: "manual" });
}

function pacerOf(charge: Charge, decider: Decider, disconnected: AbortSignal): Pacer {
  const readRate = () => rateInForce(charge, decider);

  /** A download is never cut, and none of its bytes go unpaid. So whatever the refusal, it waits and asks again. */
  async function acquire(bytes: number, signal: AbortSignal): Promise<boolean> {
    for (;;) {
      signal.throwIfAborted();
      const [ruling] = await decideInTurn(decider, [checkOf(charge, bytes)], { hold: { signal } });
      const { allowed, reason, retryAfterMs } = (ruling as Ruling).decision;
      if (allowed) return true;
      if (reason === "cost-exceeds-limit" && sliceBytesOf(await readRate()) < bytes) return false;
      await sleep(
        systemClock,
        reason === "limited" ? Math.min(retryAfterMs ?? 0, charge.maxWaitMs) : RETRY_MS,
        signal,
      );
    }
  }

  return {
    rate: readRate,
    acquire: (bytes, cancelled) => acquire(bytes, AbortSignal.any([cancelled, disconnected])),
  };
}

/** For a shadow policy, which may delay nobody: the bytes pass freely, and are charged when the last has. */
function chargeAfterwards(charge: Charge, decider: Decider): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;

  async function pay() {
    const rate = await rateInForce(charge, decider);
    // Pacing would have left the bucket empty at worst.
    const algorithm = algorithmOf(rate);
    const cost = algorithm.grantsAnyCost ? bytes : Math.min(bytes, algorithm.capacity(rate));
    await decider.decide(charge.key, [checkOf(charge, cost)], "final");
  }

  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.byteLength;
      controller.enqueue(chunk);
    },
    flush: () => waitUntil(pay()),
  });
}

/** The request was granted, so from here on only the rate binds it: not a block, and not `onError = "deny"`. */
function checkOf({ key, policy, maxWaitMs }: Charge, bytes: number): Check {
  const onError = policy.onError === "deny" ? "local" : policy.onError;
  return { key, policy: { ...policy, onError }, cost: bytes, maxWaitMs, ignoresBlocks: true };
}

/** If the object does not answer, this is the policy's own rate, by which the Worker then counts. */
async function rateInForce({ key, policy }: Charge, decider: Decider): Promise<Rate> {
  const command = { op: "getRate", policy: policy.name, rate: policy.rate } as const;
  return (await decider.send(key, command).catch(() => undefined))?.rate ?? policy.rate;
}

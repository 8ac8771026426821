import * as v from "valibot";
import { MAX_WAIT_MS } from "../bounds.ts";
import type { Clock } from "../clock.ts";
import { duration, period } from "../config/duration.ts";
import { expected, parse } from "../config/parse.ts";
import type { RateInput, StatedRate } from "../config/rate.ts";
import { fields } from "../config/values.ts";
import { WeirError } from "../error.ts";
import type { CheckRequest, Decision, SetRateRequest } from "../operations/public-types.ts";
import { acquire, optionalSignal } from "./acquire.ts";
import { sliceBytesOf } from "./payer.ts";
import { refusalError } from "./refusal-error.ts";
import { type ByteStreamPair, throttle } from "./throttle.ts";
import type { Connection, Send } from "./transports/send.ts";

export type Bucket = Pick<CheckRequest, "policy" | "key" | "client" | "plan" | "anchor">;

export interface WaitOptions {
  /** A duration such as `"500ms"`. If the wait would be longer, nothing is reserved. */
  maxWait?: string | 0;
  /** An abort ends the wait with the signal's reason, and gives the permits back. */
  signal?: AbortSignal;
}

/** One bucket, in the style of Guava's `RateLimiter` and Redisson's `RRateLimiter`. */
export interface LimiterHandle {
  /**
   * Stores the rate unless one is stored already, and resolves true if this call stored it. Use it at start-up, where
   * every instance may call it without undoing a later `setRate`.
   *
   * @example
   * ```ts
   * const handle = weir.limiter("exports");
   * await handle.trySetRate({ limit: 5, period: "2s" });
   * ```
   */
  trySetRate(rate: RateInput, options?: Pick<SetRateRequest, "duration">): Promise<boolean>;

  /**
   * Stores the rate in place of any other. Use it to change a limit while it is in use. Usage carries over, unless
   * `reset` is true.
   *
   * @example
   * ```ts
   * await handle.setRate({ limit: 20, period: "2s" }, { duration: "1h" });
   * ```
   */
  setRate(rate: RateInput, options?: Pick<SetRateRequest, "duration" | "reset">): Promise<void>;

  /**
   * Resolves with the rate in force, whether it is stored or the policy's own, or `null` if there is none.
   *
   * @example
   * ```ts
   * const rate = await handle.getRate();
   * if (rate) console.log(`${rate.limit} per ${rate.period}`);
   * ```
   */
  getRate(): Promise<StatedRate | null>;

  /**
   * Waits for the permits, by default up to an hour, and resolves with the milliseconds waited. It throws a `WeirError`
   * if refused. Use it for work that must be done but can be slowed. To skip the work instead, use `tryAcquire`.
   *
   * @example
   * ```ts
   * await handle.acquire(1, { maxWait: "30s", signal });
   * await fetch("https://vendor.example.com/export");
   * ```
   */
  acquire(permits?: number, options?: WaitOptions): Promise<number>;

  /**
   * Resolves true once the permits are due, or false at once if that would take longer than `maxWait`. By default it
   * does not wait. Use it for work that can be skipped or put off.
   *
   * @example
   * ```ts
   * if (await handle.tryAcquire(1, { maxWait: "500ms" })) await fetch("https://vendor.example.com/refresh");
   * ```
   */
  tryAcquire(permits?: number, options?: WaitOptions): Promise<boolean>;

  /**
   * Resolves with the whole permits left, and spends none. Use it for display. Another caller may take them at any
   * moment, so decide with `tryAcquire`.
   *
   * @example
   * ```ts
   * console.log(`${await handle.availablePermits()} exports left`);
   * ```
   */
  availablePermits(): Promise<number>;

  /**
   * Forgets the stored rate and the usage. Use it when the thing that was limited is gone. A configured or inline
   * policy goes back to its own rate.
   *
   * @example
   * ```ts
   * await weir.limiter("exports", user.id).delete();
   * ```
   */
  delete(): Promise<void>;

  /**
   * Lets nothing go ahead for a time, not even the callers who are waiting already. They follow afterwards, in order. Use
   * it when a vendor answers 429. A shorter pause never cuts a longer one short.
   *
   * @example
   * ```ts
   * const response = await fetch("https://vendor.example.com/export");
   * if (response.status === 429) await handle.pause(`${response.headers.get("Retry-After") ?? 5}s`);
   * ```
   */
  pause(duration: string): Promise<void>;

  /**
   * Returns a stream to pipe bytes through, at one permit each. Use it to limit bandwidth. All of a key's streams share
   * its rate, and a refusal or a failure ends the stream with a `WeirError`.
   *
   * @example
   * ```ts
   * const downloads = weir.limiter({ name: "downloads", limit: 1_000_000, period: "1s" }, user.id);
   * const { body } = await fetch("https://files.example.com/video.mp4");
   * const response = new Response(body?.pipeThrough(downloads.throttle()));
   * ```
   */
  throttle(): ByteStreamPair;

  /**
   * Checks `key` under this handle's policy, without waiting. Use it in code that was written for Cloudflare's Rate
   * Limiting binding. Unlike `acquire` and `tryAcquire`, it follows the policy's `onError` when the key's object fails.
   *
   * @example
   * ```ts
   * const { success } = await weir.limiter("api").limit({ key: user.id });
   * ```
   */
  limit(request: Pick<CheckRequest, "key" | "cost">): Promise<{ success: boolean }>;
}

/** Unknown options are refused, because a misspelt `maxWait` would silently mean a wait of an hour, or none. */
const waitOptions = v.pipe(
  v.custom<{ maxWait?: string | number; signal?: AbortSignal }>(
    (input) => typeof input === "object" && !(input instanceof AbortSignal),
    expected('options such as { maxWait: "2s", signal }'),
  ),
  fields({ maxWait: v.optional(duration(0, MAX_WAIT_MS)), signal: optionalSignal }),
);

export function createHandle(connection: Connection, clock: Clock, bucket: Bucket): LimiterHandle {
  const send = connection();
  const { policy, key } = bucket;
  const setRate = (request: Omit<SetRateRequest, "policy" | "key">) =>
    send("setRate", { ...request, policy, key });

  function take(cost: number, options: WaitOptions, defaultMaxWaitMs: number): Promise<Decision> {
    const { maxWait: maxWaitMs = defaultMaxWaitMs, signal } = parse(waitOptions, options, "options");
    return acquire(exactly(send), clock, { ...bucket, cost, maxWaitMs }, signal);
  }

  return {
    trySetRate: async (rate, options) => (await setRate({ ...options, rate, ifAbsent: true })).applied,
    setRate: async (rate, options) => void (await setRate({ ...options, rate })),
    delete: async () => void (await setRate({ rate: null, reset: true })),
    getRate: () => rateOf(send, bucket),
    pause: async (duration) => void (await send("pause", { policy, key, duration })),

    async acquire(cost = 1, options = {}) {
      const decision = await take(cost, options, MAX_WAIT_MS);
      if (!decision.allowed) throw refusalError(decision);
      return decision.waitMs;
    },

    tryAcquire: async (cost = 1, options = {}) => (await take(cost, options, 0)).allowed,

    async availablePermits() {
      const decision = await send("peek", { ...bucket, cost: 0 });
      if (decision.degraded) throw refusalError(unavailable(decision));
      return decision.remaining;
    },

    throttle: () => throttleBucket(connection(), clock, bucket),
    limit: async ({ key, cost }) => ({
      success: (await send("check", { ...bucket, key, cost })).allowed,
    }),
  };
}

/** A handle paces outgoing work, which must not start on a guess. So a degraded decision is a refusal, whatever `onError` says. */
function exactly(send: Send): Send {
  return async (method, request) => {
    const answer = (await send(method, request)) as Decision;
    return (answer.degraded && !answer.shadow ? unavailable(answer) : answer) as never;
  };
}

async function rateOf(send: Send, { client: _client, ...bucket }: Bucket): Promise<StatedRate | null> {
  return (await send("getRate", bucket)).rate;
}

function unavailable(decision: Decision): Decision {
  return decision.reason === "overloaded" ? decision : { ...decision, allowed: false, reason: "unavailable" };
}

function throttleBucket(send: Send, clock: Clock, bucket: Bucket): ByteStreamPair {
  async function readRate() {
    const rate = await rateOf(send, bucket);
    if (!rate)
      throw new WeirError(404, `policy: "${bucket.policy}" is not configured, and has no stored rate`);
    return { ...rate, periodMs: parse(period, rate.period) };
  }

  return throttle({
    rate: readRate,
    async acquire(bytes, signal) {
      const slice = { ...bucket, cost: bytes, maxWaitMs: MAX_WAIT_MS };
      // Asking about pauses would double a stream's calls, so a pause stops it at its next slice.
      const decision = await acquire(exactly(send), clock, slice, signal, { asksAboutPauses: false });
      if (decision.allowed) return decision;
      if (decision.reason === "cost-exceeds-limit" && sliceBytesOf(await readRate()) < bytes)
        return undefined;
      throw refusalError(decision);
    },
  });
}

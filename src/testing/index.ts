import * as v from "valibot";
import { limiterEntries } from "../config/limiter-settings.ts";
import { expected, parse } from "../config/parse.ts";
import { Policies } from "../config/policy.ts";
import { choice, fields } from "../config/values.ts";
import { memoryBackend } from "../limiter/backends/memory.ts";
import { type EmbeddedLimiter, embeddedLimiter, type LimiterOptions } from "../limiter/embedded.ts";
import { plainHost } from "../limiter/host.ts";
import { withFallback } from "../limiter/outages/fallback.ts";
import { apiLimiter } from "./api-role.ts";
import { failingBackend } from "./failing-backend.ts";
import { createTestClock, type TestClock } from "./test-clock.ts";

export type { TestClock };

/** It takes the options of `createLimiter`, so an app and its tests can share them. */
export interface TestLimiterOptions extends LimiterOptions {
  /** Where the clock starts. The default is the first instant of 2026 in UTC, when hours, days and months all begin. */
  now?: Date | number;
  /** With `"api"` it refuses what `API_TOKEN` would be refused. The default is `"admin"`. */
  role?: "admin" | "api";
}

export type TestLimiter = EmbeddedLimiter & {
  clock: TestClock;
  /** The same counts with an admin's rights, whatever the `role`, for setting a test up. */
  admin: EmbeddedLimiter;
  /**
   * Makes every key's object fail, or brings them back. Meanwhile checks are decided by their policy's `onError`, and
   * what they are granted is counted afterwards.
   *
   * @example
   * ```ts
   * const limiter = createTestLimiter({ policies: { api: { limit: 2, period: "1h", onError: "deny" } } });
   * limiter.fail(true);
   * const { reason } = await limiter.check({ policy: "api", key: "ada" }); // "unavailable"
   * ```
   */
  fail(isFailing: boolean): void;
};

const INSTANT = expected('a Date such as new Date("2026-01-31T23:59:00Z"), or Unix time in milliseconds');

const testLimiterOptions = fields({
  policies: v.optional(v.unknown(), {}),
  now: v.optional(
    v.pipe(
      v.union([v.date(), v.number()], INSTANT),
      v.transform(Number),
      v.safeInteger(INSTANT),
      v.minValue(0, INSTANT),
    ),
    Date.UTC(2026, 0, 1),
  ),
  role: v.optional(choice(["admin", "api"]), "admin"),
  ...limiterEntries,
});

/**
 * A limiter for tests, in any runtime. It is Weir's own engine in memory, with a clock that the test moves, and it
 * serves as a transport wherever `createLimiter` does. Each one starts empty.
 *
 * @example
 * ```ts
 * const limiter = createTestLimiter({ policies: { api: "2/hour" } });
 * const request = { policy: "api", key: "ada", cost: 2 };
 * await limiter.check(request); // allowed
 * await limiter.check(request); // refused
 * await limiter.clock.advance("1h");
 * await limiter.check(request); // allowed
 * ```
 */
export function createTestLimiter(options: TestLimiterOptions = {}): TestLimiter {
  const { policies: stated, now, role, timeout } = parse(testLimiterOptions, options, "createTestLimiter");
  const policies = new Policies(stated, "policies");
  const clock = createTestClock(now);
  const host = plainHost(clock, Math.random);
  let isFailing = false;
  const objects = failingBackend(memoryBackend(host), timeout, () => isFailing);
  const context = { backend: withFallback(objects, host), host };
  const admin = embeddedLimiter(context, policies);
  return {
    ...(role === "api" ? apiLimiter(context, policies) : admin),
    admin,
    clock,
    fail(given) {
      isFailing = parse(v.boolean(expected("true or false")), given, "fail");
    },
  };
}

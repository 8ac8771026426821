import * as v from "valibot";
import { limiterEntries } from "../config/limiter-settings.ts";
import { expected, parse } from "../config/parse.ts";
import { Policies } from "../config/policy.ts";
import { fields } from "../config/values.ts";
import { memoryBackend } from "../limiter/backends/memory.ts";
import { type EmbeddedLimiter, embeddedLimiter, type LimiterOptions } from "../limiter/embedded.ts";
import { plainHost } from "../limiter/host.ts";
import { createTestClock, type TestClock } from "./test-clock.ts";

export type { TestClock };

/** It takes the options of `createLimiter`, so an app and its tests can share them. */
export interface TestLimiterOptions extends LimiterOptions {
  /** Where the clock starts. The default is the first instant of 2026 in UTC, when hours, days and months all begin. */
  now?: Date | number;
}

export type TestLimiter = EmbeddedLimiter & { clock: TestClock };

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
  const { policies, now } = parse(testLimiterOptions, options, "createTestLimiter");
  const clock = createTestClock(now);
  const host = plainHost(clock, Math.random);
  return {
    ...embeddedLimiter({ backend: memoryBackend(host), host }, new Policies(policies, "policies")),
    clock,
  };
}

// What today's types take, and what the strict ones refuse. Each refused line has one mistake.

import {
  type AdminOperations,
  createLimiter,
  createWorker,
  type Decision,
  type PolicyInput,
  type RuleInput,
  type SettingsInput,
  type StrictPolicy,
  type StrictRule,
} from "edge-weir";
import { createClient, type TopUpAnswer, type TopUpRequest } from "edge-weir/client";
import { rateLimit } from "edge-weir/hono";
import { createTestLimiter } from "edge-weir/testing";
import { Hono } from "hono";

declare const keys: DurableObjectNamespace;
declare const binding: Fetcher;

const policies = {
  api: "100/minute",
  bursts: { limit: 5, period: "1.5s", burst: 20, lease: "5s", plans: { pro: { burst: 50 }, team: "9/s" } },
  logins: { algorithm: "sliding-window", limit: 5, period: "15m", blockFor: "1h", onError: "deny" },
  quota: {
    algorithm: "fixed-window",
    limit: 9,
    period: "month",
    timeZone: "Asia/Tokyo",
    anchor: "2026-01-31",
  },
  vendor: { algorithm: "smooth", limit: 2, period: "second", warmup: "10s", scope: "per-client" },
  streams: { algorithm: "concurrency", limit: 3, maxHold: "10m", plans: { free: {} } },
} satisfies Record<string, StrictPolicy>;

const rules = [
  { action: "allow", when: { ip: ["192.0.2.0/24"], header: { "X-Probe": true } } },
  { path: "/login", method: "POST", key: ["ip", "body:user"], policy: "logins", countStatus: [401, "5xx"] },
  { key: "jwt:sub", plan: "jwt:tier", policy: ["api", "quota"], onMissingKey: "reject", maxWait: "2s" },
  { path: "/checkout/*", priority: "first" },
  { path: "/export", priority: "last", policy: "api", cost: 5 },
] satisfies StrictRule<keyof typeof policies>[];

createWorker({ policies, rules, settings: { headers: "both" } satisfies SettingsInput });
export const guarded: SettingsInput[] = [{ overload: true }, { overload: { maxDelay: "1s", shadow: true } }];
export const loose: [PolicyInput, RuleInput[]] = [policies.quota, rules];

export const badPolicies: StrictPolicy[] = [
  // @ts-expect-error There is no such algorithm.
  { algorithm: "leaky-bucket", limit: 5, period: "1m" },
  // @ts-expect-error A period needs its unit.
  { limit: 5, period: 60 },
  // @ts-expect-error So does a period in text.
  { limit: 5, period: "60" },
  // @ts-expect-error The period is missing.
  { limit: 5 },
  // @ts-expect-error Only a fixed window follows months.
  { limit: 5, period: "month" },
  // @ts-expect-error A window has no burst.
  { algorithm: "sliding-window", limit: 5, period: "1m", burst: 9 },
  // @ts-expect-error Nor has its plan.
  { algorithm: "fixed-window", limit: 5, period: "1m", plans: { pro: { burst: 9 } } },
  // @ts-expect-error A plan keeps its policy's algorithm.
  { algorithm: "smooth", limit: 5, period: "1m", plans: { pro: { algorithm: "fixed-window" } } },
  // @ts-expect-error With no algorithm this is a token bucket, which has no calendar.
  { limit: 5, period: "1d", timeZone: "Asia/Tokyo" },
  // @ts-expect-error Concurrency has no period.
  { algorithm: "concurrency", limit: 3, period: "1m" },
  // @ts-expect-error Concurrency starts no blocks.
  { algorithm: "concurrency", limit: 3, blockFor: "1m" },
  // @ts-expect-error A smooth rate lends nothing.
  { algorithm: "smooth", limit: 3, period: "1s", lease: "5s" },
  // @ts-expect-error There is no such choice.
  { limit: 5, period: "1m", onError: "open" },
  // @ts-expect-error There is no such unit.
  "100/fortnight",
];

export const badRules: StrictRule<"api">[] = [
  // @ts-expect-error A rule that counts needs a policy.
  { path: "/api/*" },
  // @ts-expect-error There is no such policy.
  { policy: "apl" },
  // @ts-expect-error A rule with only a priority counts nothing.
  { priority: "first", key: "ip" },
  // @ts-expect-error What a rule allows is never turned away.
  { action: "allow", priority: "first" },
  // @ts-expect-error A rule that denies counts nothing.
  { action: "deny", policy: "api" },
  // @ts-expect-error A header needs its name.
  { policy: "api", key: "header" },
  // @ts-expect-error A plan comes only from a verified token.
  { policy: "api", plan: "header:X-Plan" },
  // @ts-expect-error A wait needs its unit.
  { policy: "api", maxWait: 500 },
  // @ts-expect-error There is no such condition.
  { policy: "api", when: { city: "Paris" } },
];

// Requests take what the run time takes.
const weir = createClient(binding);
const bucket = { policy: "api", key: "ada" };
await weir.setRate({ ...bucket, rate: "100/minute" });
await weir.setRate({ ...bucket, rate: policies.streams });
await weir.brake({ rate: "200/second" });
await weir.limiter("exports").setRate("5 per 15 min");
await weir.limiter("exports", 7, { anchor: new Date() }).trySetRate("10r/s");
await weir.setPlan({ key: "ada", plan: "pro", anchor: new Date() });
await weir.check({ policy: { name: "own", ...policies.bursts }, key: "ada", anchor: new Date() });
// @ts-expect-error A bare number is no rate.
await weir.setRate({ ...bucket, rate: 100 });

// Weir's methods have the same types, however they are reached.
const limiter = createLimiter(keys, { policies });
const decision: Decision = await weir.check(bucket);
export const used: number[] = [
  decision.used,
  (await limiter.peek(bucket)).used,
  (await createClient(createTestLimiter({ policies })).charge({ ...bucket, cost: 1 })).used,
  ...(await weir.checkAll({ checks: [bucket] })).decisions.map((one) => one.used),
  ...(await weir.inspect({ key: "ada" })).buckets.map((one) => one.used),
];
export const topUp = (admin: AdminOperations, request: TopUpRequest): Promise<TopUpAnswer> =>
  admin.topUp(request);
await topUp(weir, { ...bucket, permits: 5 });

// A handler's admission is typed, with no declaration of the app's own.
new Hono().get(
  "/",
  rateLimit({ transport: limiter, policy: "api", settle: true, countStatus: "2xx" }),
  (c) => {
    // @ts-expect-error A cost is a number.
    c.var.weir.settle("many");
    return c.json(c.var.weir.decisions satisfies Decision[]);
  },
);

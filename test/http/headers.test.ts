import { expect, test } from "vitest";
import { addHeaders, rateLimitHeaders } from "../../src/http/headers.ts";
import { join } from "../../src/limiter/decision.ts";
import { granted, refused } from "./decisions.ts";

test("a grant has the parameters of both drafts, in seconds rounded up", () => {
  expect(rateLimitHeaders(granted())).toEqual({
    "RateLimit-Policy": '"api";q=100;w=60',
    RateLimit: '"api";a=7;w=4;r=7;t=4',
  });
});

test("a refusal's window ends with its Retry-After", () => {
  expect(rateLimitHeaders(refused())).toMatchObject({
    RateLimit: '"api";a=0;w=2;r=0;t=2',
    "Retry-After": "2",
  });
});

test.each([
  [{ limit: 5, periodMs: 250 }, "q=20;w=1"],
  [{ limit: 3, periodMs: 1500 }, "q=4;w=2"],
  [{ limit: 49, periodMs: 49 }, "q=1000;w=1"],
  [{ limit: 19, periodMs: 19 }, "q=1000;w=1"],
  [{ limit: 1e12, periodMs: 1 }, "q=999999999999999;w=1"],
  [{ unit: "content-bytes" }, 'q=100;w=60;qu="content-bytes"'],
])("the rate %j is stated as %s", (rate, want) => {
  expect(rateLimitHeaders(granted(rate))["RateLimit-Policy"]).toBe(`"api";${want}`);
});

test("a policy that counts under two keys appears once, as the tighter", () => {
  expect(rateLimitHeaders(join([granted(), granted({ remaining: 2 })])).RateLimit).toMatch(
    /^"api";a=2[^,]*$/,
  );
});

test("the legacy headers speak of the tightest policy", () => {
  const joint = join([
    granted(),
    granted({ policy: "tight", limit: 5, remaining: 1 }),
    granted({ policy: "b" }),
  ]);
  expect(rateLimitHeaders(joint, "legacy")).toMatchObject({
    "X-RateLimit-Limit": "5",
    "X-RateLimit-Remaining": "1",
  });
});

test("shadow and degraded decisions give no figures", () => {
  expect(rateLimitHeaders(granted({ shadow: true }), "both")).toEqual({});
  expect(rateLimitHeaders(refused({ degraded: true }), "both")).toEqual({ "Retry-After": "2" });
});

test("the origin's own fields are kept", () => {
  const headers = new Headers({ RateLimit: '"origin";r=1', "X-RateLimit-Limit": "3" });
  addHeaders(headers, rateLimitHeaders(granted(), "both"));
  expect(Object.fromEntries(headers)).toEqual({
    ratelimit: '"origin";r=1, "api";a=7;w=4;r=7;t=4',
    "ratelimit-policy": '"api";q=100;w=60',
    "x-ratelimit-limit": "3",
  });
});

test("an origin's field in the older form, which is not a list, is left readable", () => {
  const own = { ratelimit: "limit=3, remaining=1, reset=9", "ratelimit-policy": "3;w=60" };
  const headers = new Headers(own);
  addHeaders(headers, rateLimitHeaders(granted()));
  expect(Object.fromEntries(headers)).toEqual(own);
});

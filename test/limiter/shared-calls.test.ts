import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { newKey, watchedNamespace } from "../support/objects.ts";

/* These run in Cloudflare's pool, where requests poll for their replies. test/distance has the timelines. */

test("checks that share calls are each decided separately", async () => {
  const namespace = watchedNamespace();
  const weir = createLimiter(namespace, { timeout: "30s", policies: { p: { limit: 100, period: "30d" } } });
  const key = newKey();
  const checks = Array.from({ length: 120 }, (_, index) =>
    weir.check({ policy: index === 7 ? "unknown" : "p", key }),
  );
  const outcomes = await Promise.allSettled(checks);
  expect(outcomes[7].reason).toMatchObject({ status: 404 });

  const refused = -1;
  const remaining = outcomes.toSpliced(7, 1).map(({ value }) => (value.allowed ? value.remaining : refused));
  const descending = (counts) => counts.toSorted((a, b) => b - a);
  expect(descending(remaining)).toEqual(
    Array.from({ length: 119 }, (_, index) => Math.max(99 - index, refused)),
  );
  // The first three go in calls of their own, and separate calls can overtake each other.
  const shared = remaining.slice(3);
  expect(shared).toEqual(descending(shared));
  expect(namespace.calls.length).toBeLessThanOrEqual(4);
});

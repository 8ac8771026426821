import { expect, test } from "vitest";
import { Lease } from "../../src/limiter/leases/lease.ts";

test("an answer that overtakes a renewal leaves room for all that the renewal may be lent", () => {
  const rate = { algorithm: "sliding-window", limit: 200, periodMs: 60_000, scope: "overall" };
  const lease = new Lease({ policy: "api", key: "org:1", cost: 5, rate, leaseMs: 1000, overdraft: 60 }, 1);
  // After a change of rate, nothing is known to be free when the renewal leaves.
  lease.outdate();
  const renewal = lease.open(0, lease.term.renew(0, 100), 0);
  lease.close(lease.open(5, undefined, 0), { rate, remaining: 80, resetMs: 60_000 }, true, 0);
  expect([lease.covers(40, 0), lease.covers(41, 0)]).toEqual([true, false]);

  lease.close(renewal, { rate, remaining: 80, resetMs: 60_000 }, false, 0);
  expect(lease.room).toBe(80);
});

import { Policies } from "../../../src/config/policy.ts";
import { Fallback } from "../../../src/limiter/fallback.ts";
import { RefusalCache } from "../../../src/limiter/refusal-cache.ts";
import type { Policy } from "../../../src/rules/policy.ts";

/* What a Worker remembers about keys, with no objects behind it. */

const policy = new Policies({ once: { limit: 1, period: "1d" } }, "policies").find("once") as Policy;
const refusals = new RefusalCache();
const fallback = new Fallback();

/** Spends the key in the fallback, and caches the refusal that follows. True if the cache then repeats it. */
export function refuse(key: string): boolean {
  const checks = [{ policy, key, cost: 1, maxWaitMs: 0 }];
  const decide = () => fallback.decide(key, checks, false, false).map(({ decision }) => decision);
  decide();
  const nowMs = Date.now();
  refusals.remember(refusals.slateOf(key), checks, decide(), nowMs, nowMs);
  return refusals.find(key, checks, nowMs)?.[0]?.allowed === false;
}

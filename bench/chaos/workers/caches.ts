import { systemClock } from "../../../src/clock.ts";
import { Policies } from "../../../src/config/policy.ts";
import { ask, NoAnswer } from "../../../src/limiter/backend.ts";
import { withRefusalCache } from "../../../src/limiter/backends/refusal-cache.ts";
import { plainHost } from "../../../src/limiter/host.ts";
import { withFallback } from "../../../src/limiter/outages/fallback.ts";
import { checkUnder, type Policy } from "../../../src/rules/policy.ts";

/* What a Worker remembers about keys, with no objects behind it. */

const policy = new Policies({ once: { limit: 1, period: "1d" } }, "policies").find("once") as Policy;
const host = plainHost(systemClock, Math.random);
const fail = () => Promise.reject(new NoAnswer("there is no object"));
const fallback = withFallback({ timeoutMs: 1000, send: fail, sendAll: fail }, host);

/** The cache keeps only an object's own refusals, so the fallback's are passed off as such. */
const cached = withRefusalCache(
  {
    async send(key, command) {
      if (command.op !== "check") throw new Error("only checks are expected");
      const { verdicts } = await ask(fallback, key, command);
      return { verdicts: verdicts.map(({ degraded, ...verdict }) => verdict) };
    },
  },
  host,
);

/** Spends the key in the fallback, and caches the refusal that follows. True if the cache then repeats it. */
export async function refuse(key: string): Promise<boolean> {
  const claims = [checkUnder(policy, { key, cost: 1 })];
  await cached.send(key, { op: "check", claims });
  await cached.send(key, { op: "check", claims });
  return cached.recall?.(key, claims)?.[0]?.reason === "limited";
}

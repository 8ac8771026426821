import { systemClock } from "../../../src/clock.ts";
import { Policies } from "../../../src/config/policy.ts";
import type { Command } from "../../../src/engine/protocol.ts";
import { ask, NoAnswer } from "../../../src/limiter/backend.ts";
import { withRefusalCache } from "../../../src/limiter/backends/refusal-cache.ts";
import { plainHost } from "../../../src/limiter/host.ts";
import { withFallback } from "../../../src/limiter/outages/fallback.ts";
import { checkUnder, type Policy } from "../../../src/rules/policy.ts";

/* What a Worker remembers about keys, with objects that answer only peeks. */

const policy = new Policies({ once: { limit: 1, period: "1d" } }, "policies").find("once") as Policy;
const host = plainHost(systemClock, Math.random);
const fail = () => Promise.reject(new NoAnswer("there is no object"));
const FULL = {
  limit: 1,
  periodMs: 86_400_000,
  used: 0,
  remaining: 1,
  resetMs: 0,
  retryAfterMs: 0,
  waitMs: 0,
};
const send = async (_key: string, command: Command) => ("peek" in command ? { decisions: [FULL] } : fail());
const fallback = withFallback({ timeoutMs: 1000, send, sendAll: fail }, host);

/** The cache keeps only an object's own refusals, so the fallback's are passed off as such. */
const cached = withRefusalCache(
  {
    async send(key, command) {
      if (command.op !== "check") throw new Error("only checks are expected");
      const { decisions } = await ask(fallback, key, command);
      return { decisions: decisions.map(({ degraded, ...decision }) => decision) };
    },
  },
  host,
);

/** Hears of the key, spends it in the fallback, and caches the refusal that follows. True if the cache then repeats it. */
export async function refuse(key: string): Promise<boolean> {
  const checks = [checkUnder(policy, { key, cost: 1 })];
  await cached.send(key, { op: "check", checks, peek: true });
  await cached.send(key, { op: "check", checks });
  await cached.send(key, { op: "check", checks });
  return cached.recall?.(key, checks)?.[0]?.reason === "limited";
}

import type { Clock } from "../../clock.ts";
import { COMMANDS } from "../../engine/execute.ts";
import type { BucketDecision, Check, Command, Reply } from "../../engine/protocol.ts";
import { ask, type Backend, hasSameRates } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import { isRefused } from "../decision.ts";

/** This is short so that a change made through another Worker shows here within a second. */
const MAX_AGE_MS = 1000;
const MAX_KEYS = 4096;
const MAX_REFUSALS_PER_KEY = 4;

interface Refusal {
  checks: Check[];
  decisions: BucketDecision[];
  askedAtMs: number;
  answeredAtMs: number;
  expiresAtMs: number;
}

/** Each key's recent refusals, newest first. */
export const refusalCache = () => new BoundedMap<string, { refusals: Refusal[] }>(MAX_KEYS);

/** Repeats a refusal without asking again, which is what keeps a flood cheap. It never repeats a grant. */
export function withRefusalCache(backend: Backend, clock: Clock, cache = refusalCache()): Backend {
  function recall(key: string, checks: Check[]): BucketDecision[] | undefined {
    const refusal = cache.get(key)?.refusals.find((known) => isSameQuestion(known.checks, checks));
    if (!refusal || !isRepeatable(checks)) return undefined;
    const nowMs = clock.now();
    if (nowMs < refusal.askedAtMs || nowMs >= refusal.expiresAtMs) return undefined;
    return refusal.decisions.map((decision) => aged(decision, Math.max(0, nowMs - refusal.answeredAtMs)));
  }

  async function askAndRemember(key: string, command: Command<"check">): Promise<Reply> {
    const checks = command.checks;
    // The entry is taken before asking. If a change drops it meanwhile, the outdated refusal is dropped with it.
    const entry = cache.keep(key, () => ({ refusals: [] }));
    const askedAtMs = clock.now();
    const reply = await ask(backend, key, command);
    const { decisions } = reply;
    if (decisions[0]?.degraded) return reply;
    if (!isRefused(checks, decisions)) {
      cache.delete(key);
    } else if (isRepeatable(checks)) {
      // The object decided at some time between asking and answering. To be safe whichever it was, the refusal
      // expires counting from the first, and its `retryAfterMs` counts down from the second.
      const expiresAtMs =
        askedAtMs +
        Math.min(...checks.map((check, at) => lifetimeMs(check, decisions[at] as BucketDecision)));
      const refusal = { checks, decisions, askedAtMs, answeredAtMs: clock.now(), expiresAtMs };
      const others = entry.refusals.filter((known) => !isSameQuestion(known.checks, checks));
      entry.refusals = [refusal, ...others].slice(0, MAX_REFUSALS_PER_KEY);
    }
    return reply;
  }

  return {
    recall,
    send(key, command) {
      if (command.op === "check" && !command.peek) {
        const decisions = recall(key, command.checks);
        return decisions ? Promise.resolve({ decisions }) : askAndRemember(key, command);
      }
      const reply = backend.send(key, command);
      const isChange = command.op !== "check" && COMMANDS[command.op].effect !== "reads";
      const forget = () => cache.delete(key);
      // This runs before the caller hears, as `finally` would, and makes fewer promises.
      if (isChange) reply.then(forget, forget);
      return reply;
    },
  };
}

/** How long the object would go on giving the same decision. */
function lifetimeMs(
  { blockForMs, maxWaitMs }: Check,
  { reason, retryAfterMs, standsMs = 0, pending }: BucketDecision,
): number {
  // Grants in flight may come back at any moment. Under `blockFor`, the check after "limited" is told "blocked".
  if (pending || (blockForMs && reason === "limited")) return 0;
  if (!reason) return MAX_AGE_MS;
  return Math.min(MAX_AGE_MS, maxWaitMs ? standsMs : (retryAfterMs ?? Infinity));
}

function aged(decision: BucketDecision, ageMs: number): BucketDecision {
  const { resetMs, retryAfterMs } = decision;
  return {
    ...decision,
    resetMs: Math.max(0, resetMs - ageMs),
    retryAfterMs: retryAfterMs && retryAfterMs - ageMs,
  };
}

/** A check with a caller's id may have been granted before, and only the object knows. */
function isRepeatable(checks: Check[]): boolean {
  return checks.every(({ id, isEstimate }) => id === undefined || isEstimate);
}

function isSameQuestion(known: Check[], asked: Check[]): boolean {
  return (
    known.length === asked.length && known.every((check, index) => isSameCheck(check, asked[index] as Check))
  );
}

function isSameCheck(a: Check, b: Check): boolean {
  return (
    a.policy === b.policy &&
    a.cost === b.cost &&
    a.maxWaitMs === b.maxWaitMs &&
    a.ignoresBlocks === b.ignoresBlocks &&
    a.client === b.client &&
    a.blockForMs === b.blockForMs &&
    a.shadow === b.shadow &&
    hasSameRates(a, b)
  );
}

import { waitUntil } from "cloudflare:workers";
import { systemClock } from "../clock.ts";
import { logOutage } from "../log.ts";
import type { Handoff, Host } from "./host.ts";

const LONGEST_POLL_MS = 32;

/** This flag is off before compatibility date 2024-10-14, and always off in Cloudflare's Vitest pool. */
const canSettleAcrossRequests = () =>
  (globalThis as { Cloudflare?: { compatibilityFlags: Record<string, boolean> } }).Cloudflare
    ?.compatibilityFlags.handle_cross_request_promise_resolution === true;

/** The Workers runtime. */
export const workersHost: Host = {
  now: systemClock.now,
  after: systemClock.after,
  random: Math.random,
  waitUntil: (work) => waitUntil(work),
  // With `new Promise`, optimised code resumes in the context of the request that settled it.
  handoff: canSettleAcrossRequests() ? () => Promise.withResolvers() : polledHandoff,
  logOutage,
};

/** Where one request cannot wake another, it leaves the outcome in a variable that the other keeps looking at. */
function polledHandoff<Value>(): Handoff<Value> {
  let outcome: { value: Value } | { error: unknown } | undefined;
  async function poll(): Promise<Value> {
    // Unlike `setTimeout`, `scheduler.wait` goes on working in a test that fakes its timers.
    for (let pauseMs = 1; !outcome; pauseMs = Math.min(2 * pauseMs, LONGEST_POLL_MS))
      await scheduler.wait(pauseMs);
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  }
  return {
    promise: poll(),
    resolve(value) {
      outcome ??= { value };
    },
    reject(error) {
      outcome ??= { error };
    },
  };
}

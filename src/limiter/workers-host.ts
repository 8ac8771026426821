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
  handoff: canSettleAcrossRequests() ? () => Promise.withResolvers<void>() : polledHandoff,
  logOutage,
};

/** Where one request cannot wake another, it sets a variable that the other keeps looking at. */
function polledHandoff(): Handoff {
  let isResolved = false;
  async function poll(): Promise<void> {
    // Unlike `setTimeout`, `scheduler.wait` goes on working in a test that fakes its timers.
    for (let pauseMs = 1; !isResolved; pauseMs = Math.min(2 * pauseMs, LONGEST_POLL_MS))
      await scheduler.wait(pauseMs);
  }
  const resolve = () => {
    isResolved = true;
  };
  return { promise: poll(), resolve };
}

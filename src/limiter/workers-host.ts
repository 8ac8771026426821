import { waitUntil } from "cloudflare:workers";
import { systemClock } from "../clock.ts";
import { logOutage } from "../log.ts";
import type { Host } from "./host.ts";

/** The Workers runtime. */
export const workersHost: Host = {
  now: systemClock.now,
  after: systemClock.after,
  random: Math.random,
  waitUntil: (work) => waitUntil(work),
  // With `new Promise`, optimised code resumes in the context of the request that settled it.
  handoff: () => Promise.withResolvers(),
  logOutage,
};

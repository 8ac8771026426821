import { setTimeout as sleep } from "node:timers/promises";
import type { Vars } from "../src/config/config.ts";

/** With an ORIGIN of its own these are all the vars, so the demo never sends its traffic to a configured origin. */
export const DEMO_VARS: Vars = {
  // The calm between these storms is too short for an alert to end.
  SETTINGS: { overload: true, alerts: { overloaded: false } },
  POLICIES: {
    visitors: { limit: 120, period: "1m", burst: 20 },
    logins: { algorithm: "sliding-window", limit: 5, period: "15m", blockFor: "1h" },
    search: { limit: 20, period: "1m", burst: 3, shadow: true },
  },
  RULES: [
    { name: "pages", policy: "visitors", exceptPath: "/static/*" },
    {
      name: "failed logins",
      policy: "logins",
      method: "POST",
      path: "/login",
      key: ["ip", "body:email"],
      exceptResponse: { status: 200 },
    },
    { name: "searches", policy: "search", path: "/search" },
  ],
};

interface Visitor {
  /** From the ranges kept for documentation. They appear only in a header. */
  address: string;
  path: string;
  body?: object;
  /** The mean pause between its requests. */
  pauseMs(elapsedMs: number): number;
}

const SWELL_EVERY_MS = 100_000;

/** From 1 down to 0 and back. */
const swell = (elapsedMs: number) => Math.cos((Math.PI * elapsedMs) / SWELL_EVERY_MS) ** 2;

const searchers = [1, 2].map((index) => ({
  address: `198.51.100.${20 + index}`,
  path: "/search?q=weir",
  pauseMs: () => 700 * index,
}));
const noisyVisitor = {
  address: "203.0.113.66",
  path: "/products",
  pauseMs: (elapsedMs: number) => 1000 / (3 + 10 * swell(elapsedMs)),
};
const passwordGuesser = {
  address: "203.0.113.9",
  path: "/login",
  body: { email: "pat@example.com", password: "a guess" },
  pauseMs: () => 700,
};

/** Those whom the limits are for, until `signal` aborts. Each waits for its answer, so none pile up. */
export async function sendDemoTraffic(url: string, signal: AbortSignal): Promise<void> {
  const everybody = [...searchers, noisyVisitor, passwordGuesser];
  await Promise.all(everybody.map((visitor) => browse(url, visitor, signal)));
}

async function browse(url: string, { address, path, body, pauseMs }: Visitor, signal: AbortSignal) {
  const startMs = Date.now();
  const init = {
    headers: { "CF-Connecting-IP": address },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  };
  while (!signal.aborted) {
    try {
      const response = await fetch(url + path, init);
      await response.arrayBuffer();
    } catch {
      // Wrangler drops connections while it reloads an edited Worker.
    }
    await sleep(pauseMs(Date.now() - startMs) * (0.5 + Math.random()));
  }
}

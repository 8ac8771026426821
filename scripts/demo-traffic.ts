import { setTimeout as sleep } from "node:timers/promises";
import type { Vars } from "../src/config/config.ts";

/** The demo states every var, so that it never sends its traffic to a configured origin. */
export const DEMO_VARS: Vars = {
  ORIGIN: "",
  SETTINGS: {},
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
  paths: string[];
  body?: object;
  /** The mean pause between its requests. */
  pauseMs(elapsedMs: number): number;
}

const PAGES = ["/", "/pricing", "/blog", "/static/site.css"];
const SURGE_EVERY_MS = 100_000;

/** From 1 down to 0 and back. */
const surge = (elapsedMs: number) => Math.cos((Math.PI * elapsedMs) / SURGE_EVERY_MS) ** 2;

const visitors = Array.from({ length: 16 }, (_, index) => ({
  address: index % 5 === 4 ? `2001:db8:${index}::1` : `192.0.2.${10 + 7 * index}`,
  paths: PAGES,
  pauseMs: () => 900 + 150 * index,
}));
const searchers = [1, 2].map((index) => ({
  address: `198.51.100.${20 + index}`,
  paths: ["/search?q=weir"],
  pauseMs: () => 700 * index,
}));
const noisyVisitor = {
  address: "203.0.113.66",
  paths: ["/products"],
  pauseMs: (elapsedMs: number) => 1000 / (3 + 20 * surge(elapsedMs)),
};
const passwordGuesser = {
  address: "203.0.113.9",
  paths: ["/login"],
  body: { email: "pat@example.com", password: "a guess" },
  pauseMs: () => 700,
};

/** Up to about 40 requests a second, until `signal` aborts. Each visitor waits for its answer, so none pile up. */
export async function sendDemoTraffic(url: string, signal: AbortSignal): Promise<void> {
  const everybody = [...visitors, ...searchers, noisyVisitor, passwordGuesser];
  await Promise.all(everybody.map((visitor) => browse(url, visitor, signal)));
}

async function browse(url: string, { address, paths, body, pauseMs }: Visitor, signal: AbortSignal) {
  const startMs = Date.now();
  const init = {
    headers: { "CF-Connecting-IP": address },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  };
  while (!signal.aborted) {
    try {
      const response = await fetch(url + paths[Math.floor(Math.random() * paths.length)], init);
      await response.arrayBuffer();
    } catch {
      // Wrangler drops connections while it reloads an edited Worker.
    }
    await sleep(pauseMs(Date.now() - startMs) * (0.5 + Math.random()));
  }
}

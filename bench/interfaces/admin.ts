import { equal, ok } from "node:assert/strict";
import type { Browser } from "playwright-core";
import { ADMIN_TOKEN } from "../../harness/runtime.ts";
import { KEYS_PER_PAGE } from "../../src/bounds.ts";
import { format } from "../figures.ts";
import { sizeOf } from "./keys.ts";
import { call, post } from "./send.ts";
import type { Stage } from "./stage.ts";
import type { Sample, Trial } from "./trial.ts";

/* The trials of what an admin reads, on a small site and on a large one. Each site is a Worker of that name. */

/** The large site's day is a few minutes short, so that none of it is forgotten while the trials run. */
const SITES = {
  small: { overrides: 5, minutes: 5, keys: 5 },
  large: { overrides: 1000, minutes: 1430, keys: 100 },
};
type Site = keyof typeof SITES;

/** Gives each site its keys with overrides, and its past traffic. */
export async function fillSites({ runtime }: Stage): Promise<void> {
  for (const [site, { overrides, ...past }] of Object.entries(SITES)) {
    await post(`${runtime.urlOf(site)}/remember`, JSON.stringify(past));
    for (let n = 0; n < overrides; n++)
      await call(runtime.urlOf(site), "setRate", {
        policy: "ample",
        key: `customer-${n}`,
        rate: { limit: 5 },
      });
  }
}

export function listOverrides({ runtime }: Stage): Trial {
  const sampleOf = (site: Site): Sample => ({
    label: `${format(SITES[site].overrides)} keys`,
    async use() {
      const listed = new Set<string>();
      let cursor: string | null = null;
      do {
        const page: { keys: { key: string }[]; cursor: string | null } = await call(
          runtime.urlOf(site),
          "listOverrides",
          { cursor },
        );
        for (const { key } of page.keys) listed.add(key);
        cursor = page.cursor;
      } while (cursor !== null);
      equal(listed.size, SITES[site].overrides);
    },
  });
  const floor = {
    label: "as many empty calls",
    async use() {
      for (let first = 0; first < SITES.large.overrides; first += KEYS_PER_PAGE) {
        const checks = Array.from({ length: KEYS_PER_PAGE }, (_, n) => ({
          key: `customer-${first + n}`,
        }));
        ok((await call(runtime.urlOf("floor"), "checkAll", { checks, parallel: true })).allowed);
      }
    },
  };
  return { name: "`list-overrides`, every page", small: sampleOf("small"), large: sampleOf("large"), floor };
}

export function stats({ runtime }: Stage): Trial {
  const sampleOf = (site: Site, label: string, duration: string): Sample => ({
    label,
    async use() {
      const { minutes, keys } = SITES[site];
      const { totals, topRefused } = await call(runtime.urlOf(site), "stats", { duration });
      equal(totals.refused, minutes * keys);
      equal(topRefused[0]?.count, minutes);
    },
  });
  return {
    name: "`stats`",
    small: sampleOf("small", `15 minutes of ${SITES.small.keys} keys`, "15m"),
    large: sampleOf("large", `a day of ${SITES.large.keys} keys a minute`, "24h"),
  };
}

export async function dashboard({ runtime }: Stage, browser: Browser): Promise<Trial> {
  /** Opens the page with nothing cached, and signs in. The time to type the token is left out. */
  async function load(site: Site): Promise<{ ms: number; bytes: number }> {
    const page = await browser.newPage();
    try {
      await page.goto(`${runtime.urlOf(site)}/_weir/dashboard`);
      await page.getByLabel("Token").fill(ADMIN_TOKEN);
      const { refused, ...figures } = await page.evaluate<{ refused: number; ms: number; bytes: number }>(
        SIGN_IN,
      );
      ok(refused >= SITES[site].keys, `the dashboard showed ${refused} refusals`);
      return figures;
    } finally {
      await page.close();
    }
  }
  const sampleOf = async (site: Site): Promise<Sample> => ({
    label: `the ${site} site, ${sizeOf((await load(site)).bytes)}`,
    use: async () => (await load(site)).ms,
  });
  const [small, large] = [await sampleOf("small"), await sampleOf("large")];
  return { name: "the dashboard, until its first figures", small, large, isOutside: true };
}

/** This runs in the page, whose own clock leaves out the time that Playwright takes. Bytes are counted uncompressed. */
const SIGN_IN = `(async () => {
  const [opening] = performance.getEntriesByType("navigation");
  const startMs = performance.now();
  const refused = () => parseInt(document.querySelectorAll(".totals .figure")[1]?.textContent.replaceAll(",", ""));
  document.querySelector("form").requestSubmit();
  while (Number.isNaN(refused()) && performance.now() < startMs + 10_000) await new Promise(requestAnimationFrame);
  const ms = opening.loadEventEnd + performance.now() - startMs;
  const files = [opening, ...performance.getEntriesByType("resource")];
  return { refused: refused(), ms, bytes: files.reduce((sum, file) => sum + file.decodedBodySize, 0) };
})()`;

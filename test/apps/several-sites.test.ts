import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../harness/apps/installation.ts";
import { launchBrowser } from "../../harness/browser.ts";
import { crawl } from "../support/crawl.ts";
import { dokuwiki } from "./presets/dokuwiki.ts";
import { mediawiki } from "./presets/mediawiki.ts";
import { wordpress } from "./presets/wordpress.ts";
import { attempt, guess, presetVars, startWeir, times } from "./site.ts";
import { visit } from "./visit.ts";
import { newAddress, Visitor } from "./visitor.ts";

const EVENTUALLY = { timeout: 60_000, interval: 500 };
const PAGE = { headers: { Accept: "text/html" } };

/** Puts the presets together as docs/site.md says. */
async function startSites(apps) {
  const port = await freePort();
  const vars = { ORIGIN: {}, RULES: [] };
  const sites = [];
  for (const [name, { start, ...rest }] of Object.entries(apps)) {
    const host = `${name}.localhost`;
    const url = `http://${host}:${port}`;
    const app = await start(url);
    onTestFinished(app.stop);
    sites.push({ ...rest, host, url, app });
    const { RULES, ...shared } = await presetVars(name);
    Object.assign(vars, shared);
    vars.ORIGIN[host] = app.url;
    vars.RULES.push(...RULES.map((rule) => ({ host, ...rule })));
  }
  expect(JSON.stringify(vars.RULES).length, "the bytes of a var").toBeLessThan(5000);
  const runtime = await startWeir(port, vars);
  onTestFinished(() => runtime.stop());
  return { runtime, sites };
}

test("one Worker fronts three applications, and a crawl that fills one turns nobody away from the others", async () => {
  const { runtime, sites } = await startSites({ mediawiki, wordpress, dokuwiki });
  const [wiki, ...others] = sites;
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const work = (site) => visit(browser, { ...site, ip: newAddress() }, (page) => site.work(page, site));
  await work(wiki);

  for (const site of sites) {
    const ip = newAddress();
    const outcomes = [];
    for (let at = 0; at < 11; at++) outcomes.push(await attempt(site, site.ways["the form"], ip, guess(at)));
    expect(outcomes).toEqual([...times(10, "out"), "refused"]);
  }

  // Weir first learns how quick the wiki is on a calm day.
  const history = (count) => `/index.php?title=Notes&action=history&offset=${count}`;
  const crawler = crawl(runtime.url, 400, { Host: wiki.host }, history);
  const origins = async () => (await runtime.call("stats")).origins;
  const { allowed } = (await runtime.call("stats")).totals;
  await expect
    .poll(async () => (await runtime.call("stats")).totals.allowed, EVENTUALLY)
    .toBeGreaterThan(allowed + 20);
  crawler.gapMs = 15;
  await expect.poll(async () => (await origins())[0].turnedAway.last, EVENTUALLY).toBeGreaterThan(0);
  const { last } = (await origins())[0].turnedAway;

  for (const site of others) {
    for (const path of [...site.pages.dear, ...site.pages.cheap])
      expect((await new Visitor(site.url, newAddress()).send(path, PAGE)).status).toBeLessThan(429);
    await work(site);
  }
  await crawler.stop();
  const [crawled, ...spared] = (await origins()).map(({ turnedAway }) => turnedAway);
  expect(crawled.last, "the crawl kept the wiki full meanwhile").toBeGreaterThan(last);
  expect(spared.flatMap(Object.values).filter(Boolean)).toEqual([]);
}, 300_000);

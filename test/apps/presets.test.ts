import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { launchBrowser } from "../../harness/browser.ts";
import { django } from "./presets/django.ts";
import { dokuwiki } from "./presets/dokuwiki.ts";
import { gitea } from "./presets/gitea.ts";
import { jupyterlab } from "./presets/jupyterlab.ts";
import { mediawiki } from "./presets/mediawiki.ts";
import { wordpress } from "./presets/wordpress.ts";
import { attempt, guess, presetVars, startSite, testWay, times } from "./site.ts";
import { visit } from "./visit.ts";
import { newAddress, Visitor } from "./visitor.ts";

/*
 * Each application says how to `start` it, a person's `work` in a browser, its `ways` in, what `alsoHolds` of it, and
 * some of its dear and cheap `pages`.
 */
const APPS = { wordpress, dokuwiki, mediawiki, django, gitea, jupyterlab };

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

describe.each(Object.entries(APPS))("%s", (name, { start, work, ways, alsoHolds = {}, pages }) => {
  const site = {};
  beforeAll(async () => startSite(site, start, await presetVars(name)));

  const guessesBy = async (ip) =>
    10 - (await site.runtime.call("peek", { policy: "logins", key: `ip:${ip}`, cost: 0 })).remaining;

  test("a person logs in, edits and uploads 5 MB", async () => {
    const ip = newAddress();
    await visit(browser, { ...site, ip }, (page) => work(page, site));
    expect(await guessesBy(ip)).toBe(0);
  });

  for (const [wayName, way] of Object.entries(ways)) testWay(site, wayName, way);

  test("of logins that come at once, all the right ones pass, and no more wrong ones than in turn", async () => {
    const [way] = Object.values(ways);
    const { guesses = 10 } = way;
    const ip = newAddress();
    const atOnce = (accountOf) =>
      Promise.all(times(12).map((_, at) => attempt(site, way, ip, accountOf(at))));
    expect(await atOnce(() => ({}))).toEqual(times(12, "in"));
    expect((await atOnce(guess)).toSorted()).toEqual([
      ...times(guesses, "out"),
      ...times(12 - guesses, "refused"),
    ]);
  });

  test.each(Object.entries(alsoHolds))("%s", async (_, holds) => {
    const visitor = new Visitor(site.url, newAddress());
    await holds(visitor, site.app, () => guessesBy(visitor.ip));
  });

  test("its dear pages go last", async () => {
    const last = [];
    for (const url of [...pages.dear, ...pages.cheap])
      if ((await site.runtime.call("explain", { url })).rank === "last") last.push(url);
    expect(last).toEqual(pages.dear);
  });
});

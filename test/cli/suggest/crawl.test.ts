import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../../harness/bundle.ts";
import { Random } from "../../../sim/random.ts";
import { tomlOf } from "../../../src/cli/suggest/toml.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { caddyLog, combinedLog, folderWith, times } from "../../support/access-log.ts";
import { weir } from "../run.ts";
import { addressOf, crawlOf, ordinaryDay, SITES } from "./sites.ts";
import { inOrder, replayUnder, run } from "./support.ts";

const { mediawiki, shop } = SITES;
const SETTINGS = { overload: true };
const WIKI_STORM = [...ordinaryDay(mediawiki, 1), ...crawlOf(mediawiki, 1)];

/** How many of these requests the proposed rules put last. Caddy's log says whether each had a cookie. */
async function lastOf(vars, requests) {
  const RULES = vars.RULES.filter(({ priority }) => priority === "last");
  const each = requests.map((request, at) => ({ ...request, address: addressOf(14, at) }));
  // A policy that they share counts a request once, even if two rules match it.
  const counting = { ...vars, SETTINGS, RULES: RULES.map((rule) => ({ ...rule, policy: "site" })) };
  return (await replayUnder(counting, each, caddyLog)).policies.site.matched;
}
const pagesOf = (pageOf, fields = {}) => {
  const random = new Random(99);
  return times(200, () => ({ ms: 0, target: pageOf(random), ...fields }));
};

describe.each(Object.entries(SITES))("%s", (_name, site) => {
  test.each([
    ["from a new address each time", {}, {}],
    ["from 300 addresses", {}, { addresses: 300 }],
    ["where the parts are served from elsewhere", { logsParts: false }, {}],
  ])("a crawl %s goes last, and readers' usual pages do not", async (_how, day, crawl) => {
    const { vars } = await run([...ordinaryDay(site, 1, day), ...crawlOf(site, 1, crawl)]);
    expect(parseConfig({ ...vars, SETTINGS }).doubts).toEqual([]);
    expect(await lastOf(vars, pagesOf(site.dear))).toBe(200);
    expect(await lastOf(vars, pagesOf(site.usual))).toBe(0);
  });

  test.each([true, false])("an ordinary day gets no priority (parts logged: %s)", async (logsParts) => {
    const { vars, warnings } = await run(ordinaryDay(site, 2, { logsParts, visitors: 2000 }));
    expect([vars.RULES, warnings]).toEqual([[{ name: "site", policy: "site" }], []]);
  });
});

test.each([
  ["a page that is passed around", (at) => ({ target: `/news/big-story?fbclid=${at}` })],
  ["feed readers", (at) => ({ target: `/topics/topic${at % 400}/feed` })],
  ["a newsletter's links", (at) => ({ target: `/mail/view?token=${at}` })],
  ["short links", (at) => ({ target: `/go/${at}`, status: 302 })],
  ["a botnet's probes", (at) => ({ target: `/backup/${at}.php`, status: 404 })],
  ["pictures on other sites' pages", (at) => ({ target: `/uploads/${at}.jpg` })],
  ["an app's calls", (at) => ({ target: `/sync?since=${at}`, userAgent: "okhttp/4.12.0" })],
  ["answers found by searching", (at) => ({ target: `/help/how-${at}`, referer: "https://www.google.com/" })],
  ["one scraper", (at) => ({ target: `/item/${at}`, address: "203.0.113.9" })],
])("%s: no crawl is seen", async (_what, requestOf) => {
  const lone = times(2000, (at) => ({ ms: at * 2000, address: addressOf(13, at), ...requestOf(at) }));
  const { vars } = await run([...ordinaryDay(shop, 3, { visitors: 400 }), ...lone]);
  expect(vars.RULES.filter(({ priority }) => priority)).toEqual([]);
});

test("what readers want does not go last for being all that is left beside the home page", async () => {
  const post = (random) => `/posts/part${random.integer(1, 2)}/${random.integer(1, 300)}`;
  const site = { ...shop, usual: (random) => (random.chance(0.8) ? "/" : post(random)) };
  const { vars } = await run([
    ...ordinaryDay(site, 4, { visitors: 200 }),
    ...crawlOf(site, 4, { requests: 4000 }),
  ]);
  expect([await lastOf(vars, pagesOf(shop.dear)), await lastOf(vars, pagesOf(post))]).toEqual([200, 0]);
});

test("a crawler's claim to come from a search engine does not hide it", async () => {
  const crawl = crawlOf(SITES.forge, 4).map((request) => ({
    ...request,
    referer: "https://www.google.com/",
  }));
  const { vars } = await run([...ordinaryDay(SITES.forge, 4), ...crawl]);
  expect(await lastOf(vars, pagesOf(SITES.forge.dear))).toBe(200);
});

test("whoever is logged in keeps their place, and so does logging in or starting to edit", async () => {
  const ways = [
    "/w/index.php?title=Special:UserLogin&returnto=Page_",
    "/w/index.php?action=edit&title=Page_",
  ];
  const pageOf = (random) =>
    random.pick([mediawiki.dear(random), random.pick(ways) + random.integer(1, 3000)]);
  const { vars } = await run([
    ...ordinaryDay(mediawiki, 5),
    ...crawlOf(mediawiki, 5, { pageOf, requests: 4000 }),
  ]);
  const lastWith = (headers) => lastOf(vars, pagesOf(mediawiki.dear, { headers }));
  expect(await lastWith({ Cookie: "wikiUserID=7" })).toBe(0);
  expect(await lastWith({ Authorization: "Basic cGF0OnB3" })).toBe(0);
  expect(await lastWith({ Cookie: "weir-pass=borrowed" })).toBe(200);
  expect(
    await lastOf(
      vars,
      pagesOf((random) => `${random.pick(ways)}1`),
    ),
  ).toBe(0);
});

test("a crawler's addresses do not make the site's readers look like outliers", async () => {
  const heavy = { ...shop, parts: times(120, (at) => `/static/${at}.js`) };
  const requests = [...ordinaryDay(heavy, 6, { visitors: 60 }), ...crawlOf(shop, 6, { requests: 10_000 })];
  expect((await run(requests)).proposals[0]).toMatchObject({ policy: { burst: 300 }, refused: 0 });
});

test("a log of nothing but strangers says that it cannot tell", async () => {
  const { vars, warnings } = await run(crawlOf(mediawiki, 7));
  expect([vars.RULES.length, warnings]).toEqual([1, [expect.stringContaining("too few readers")]]);
});

test.each([
  "/x/sp%C3%A9cial:[id]/N",
  "/x/list?f%5B0%5D=N",
  "/x/list?a.b=N&*=N&constructor=N&__proto__=N&%22%0A%5Bvars%5D=N",
  "/x/list?do=show/N&do=*&action=%22%0Aaction%3D%22allow",
])("what a crawler asks for stays text in the rule for %s", async (form) => {
  const site = { ...shop, usual: (random) => `/x/list?id=${random.upTo(500)}` };
  const pageOf = (random) => form.replaceAll("N", random.integer(1, 9999));
  const suggestion = await run([...ordinaryDay(site, 8, { visitors: 400 }), ...crawlOf(site, 8, { pageOf })]);
  const { vars } = parse(tomlOf(suggestion));
  expect(vars).toEqual(suggestion.vars);
  expect(parseConfig({ ...vars, SETTINGS }).doubts).toEqual([]);
  expect([await lastOf(vars, pagesOf(pageOf)), await lastOf(vars, pagesOf(site.usual))]).toEqual([200, 0]);
});

test("the output replays by itself, and goes at the end of the shipped file or into a new project", async () => {
  const shipped = readFileSync(join(ROOT, "wrangler.toml"), "utf8").match(/\[vars\].*(?=# Weir logs)/s)[0];
  const at = folderWith({ "vars.toml": shipped, log: combinedLog(inOrder(WIKI_STORM)) });
  const { stdout } = await weir(["suggest", "log"], { cwd: at() });
  expect(stdout).toMatch(/needs overload = true.*priority = "last"/s);
  for (const name of ["alone.toml", "vars.toml"]) appendFileSync(at(name), stdout);
  for (const command of ["check -c vars.toml", "replay log -c alone.toml", "init new -c alone.toml"])
    expect(await weir(command.split(" "), { cwd: at() })).toMatchObject({ exitCode: 0 });
});

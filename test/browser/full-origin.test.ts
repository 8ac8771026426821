import { expect, onTestFinished, test } from "vitest";
import { Runtime, weir } from "../../harness/runtime.ts";
import { crawl, startSmallOrigin } from "../support/crawl.ts";
import { NARROW_PHONE, useStage } from "./stage.ts";

const stage = useStage((ORIGIN) => [weir({ ORIGIN })]);

const [CALM_GAP_MS, STORM_GAP_MS] = [300, 30];

/** Opens the dashboard of a small site on a calm day, and then fills its origin. */
async function openInStorm(overload) {
  const origin = await startSmallOrigin();
  const runtime = await Runtime.start(await weir({ ORIGIN: origin.url, SETTINGS: { overload } }));
  onTestFinished(() => runtime.stop());
  const crawler = crawl(runtime.url, CALM_GAP_MS);
  const ui = await stage.open({ url: runtime.url, ...NARROW_PHONE });
  await ui.shows("#origin", /Not full\. It has \d+ requests? in hand.*Answered [1-9]\d/s);
  await ui.lacks("main", /is full|turned away/i);
  crawler.gapMs = STORM_GAP_MS;
  return { ...ui, crawler };
}

test("a full origin has a banner while it lasts, and those turned away stay under the chart", async () => {
  const { page, faults, shows, lacks, crawler } = await openInStorm(true);
  await shows(".banners", /The origin is full\..*ewcomers are being turned away.*has been full for \d+ s/s);
  await shows("#traffic", /Of the refused, turned away \d+: newcomers \(\d+\)/);
  await shows("#refused", /No key was refused.*turned away from a full origin/s);
  expect([faults, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([[], 320]);

  crawler.gapMs = CALM_GAP_MS;
  await page.getByText("Not full.").waitFor({ timeout: 60_000 });
  await lacks(".banners", /full/);
  await shows("#traffic", /turned away/);
}, 120_000);

test("in shadow mode the page says who would be turned away", async () => {
  const { faults, shows, lacks } = await openInStorm({ shadow: true });
  await shows(".banners", /The origin is full\..*would be turned away, but shadow mode/s);
  await shows("#traffic", /Refused 0.*Would be turned away \d+: newcomers/s);
  await lacks("#would-refuse", /Nobody/);
  expect(faults).toEqual([]);
}, 120_000);

test("with overload control off there is only a hint, and none from a Worker that has no such thing", async () => {
  await stage.visit("192.0.2.7");
  const { page, faults, shows, lacks } = await stage.open();
  await shows("#origin", /With SETTINGS.overload = true/);
  const isNew = (field) => /^(overload|turnedAway|wouldTurnAway)$/.test(field);
  await page.route("**/v1/stats", async (route) => {
    const text = await (await route.fetch()).text();
    await route.fulfill({ json: JSON.parse(text, (field, value) => (isNew(field) ? undefined : value)) });
  });
  await lacks("#origin", /overload/);
  await shows("#traffic", /Allowed 1/);
  expect(faults).toEqual([]);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("while the alert outlasts its storm, the banner says that it seems to be over", async () => {
  const { page, shows } = await stage.open();
  await page.route("**/v1/stats", async (route) => {
    const overload = { fullSinceMs: null, inFlight: 1, delayMs: 0, turningAway: null, shadow: false };
    const alerts = [{ condition: "overloaded", sinceMs: 0, share: 0.5 }];
    await route.fulfill({ json: { ...(await (await route.fetch()).json()), overload, alerts } });
  });
  await shows(".banners", /The origin seems to have room again\. Nobody is being turned away/);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

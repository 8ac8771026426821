import { request as send } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { PHONE, useStage } from "./stage.ts";

const varsOf = (ORIGIN, site = "1000/day") => ({
  ORIGIN,
  POLICIES: {
    site,
    logins: "50/hour",
    "by-address": { limit: 1, period: "1d", shadow: true },
    "by-user": { limit: 1, period: "1d", shadow: true },
  },
  RULES: [
    { name: "pages", policy: "site" },
    { name: "login", policy: "logins", path: "/login", countStatus: 401 },
    { name: "mistyped", policy: "site", path: "/serach" },
    { policy: "By-Address", path: "/search" },
    { policy: "by-user", path: "/search", key: "query:user" },
  ],
  SETTINGS: { timeout: "30s" },
});

const stage = useStage((origin) => [weir(varsOf(origin))]);
const { open, flood, call } = stage;
const SMALL_PHONE = { ...PHONE, viewport: { width: 320, height: 568 } };

/** A Weir with a monitor of its own, before an origin that does what `handle` does. */
async function startSite(handle, vars = {}) {
  const origin = await startOrigin(handle);
  const runtime = await Runtime.start(await weir({ ORIGIN: origin.url, ...vars }));
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));
  const visit = (address = "192.0.2.7", path = "/", init = {}) =>
    fetch(runtime.url + path, { ...init, headers: { "CF-Connecting-IP": address, ...init.headers } }).then(
      (response) => response.arrayBuffer(),
      () => {},
    );
  return { runtime, visit, url: runtime.url };
}

const widthOf = (page) => page.evaluate(() => document.documentElement.scrollWidth);

test("the origin's errors and latency are beside the traffic, and an outage raises a banner", async () => {
  await flood(4, "192.0.2.7", "/", { headers: { "X-Wait-Ms": "300" } });
  const { faults, shows, lacks } = await open();
  await shows("#origin", /Answered 4\s+Errors 0 \(0%\)\s+Median (\d{3} ms|[\d.]+ s)/);
  await lacks(".banners", /origin/);
  await flood(12, "192.0.2.7", "/", { headers: { "X-Status": "503" } });
  await shows(".banners", /The origin is failing.*12 got a 5xx/);
  await shows("#origin", /Errors 12 \(75%\)/);
  expect(faults).toEqual([]);
});

test("an origin that never answers raises a banner though its visitors leave, and three answers change it for good", async () => {
  let isHung = true;
  const { runtime, visit, url } = await startSite((_request, response) => isHung || response.end("ok"));
  const { page, faults, shows } = await open({ url, ...SMALL_PHONE });
  const beganAtMs = Date.now();
  const banner = page.locator(".banners").getByText("The origin is failing.");
  for (let visits = 0; visits < 30 && !(await banner.isVisible()); visits++) {
    void visit(undefined, "/", { signal: AbortSignal.timeout(500) });
    await sleep(1000);
  }
  expect(await page.locator(".banners").innerText()).toMatch(
    /is failing.*had no answer after 5 s.*began at/s,
  );
  await shows("#origin", /Waited 5 s or more \d\d/);
  const { alerts, origin } = await runtime.call("stats");
  expect(alerts).toMatchObject([{ condition: "originErrors", sinceMs: expect.closeTo(beganAtMs, -4) }]);
  expect(origin.requests).toBeGreaterThanOrEqual(origin.late);

  isHung = false;
  for (let visits = 0; visits < 3; visits++) await visit();
  await shows(".banners", /The origin seems to be back/);
  expect([faults, await widthOf(page)]).toEqual([[], 320]);
}, 120_000);

test("the banner follows the latest evidence, however long ago that came", async () => {
  const { page, shows } = await open();
  let isRecovering = true;
  await page.route("**/v1/stats", async (route) => {
    const stats = await (await route.fetch()).json();
    const alerts = [{ condition: "originErrors", sinceMs: 0, share: 1, isRecovering }];
    await route.fulfill({ json: { ...stats, series: stats.series.slice(0, 9), alerts } });
  });
  await shows(".banners", /The origin seems to be back/);
  isRecovering = false;
  await shows(".banners", /The origin is failing/);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("refusals by a ban, a denial and an inline policy are listed with their causes, and wrong tokens are shown", async () => {
  const RULES = [{ name: "nobody-may-see-the-administration", path: "/admin", action: "deny" }];
  const { runtime, visit, url } = await startSite(undefined, { RULES, SETTINGS: { deny: "192.0.2.2" } });
  await runtime.call("ban", { address: "192.0.2.1", duration: "1h" });
  for (const address of ["192.0.2.1", "192.0.2.1", "192.0.2.2", "192.0.2.3"]) await visit(address, "/admin");
  await runtime.call("check", { key: "ada", cost: 2, policy: { name: "exports", limit: 1, period: "1h" } });
  for (let guess = 0; guess < 7; guess++)
    await visit(undefined, "/_weir/metrics", { headers: { Authorization: `Bearer guess-${guess}` } });

  const { page, faults, shows } = await open({ url, ...SMALL_PHONE });
  await shows("#refused", /ip:192.0.2.1\s+2\s+banned/);
  await shows("#refused", /ip:192.0.2.2\s+1\s+in SETTINGS.deny/);
  await shows("#refused", /ip:192.0.2.3\s+1\s+nobody-may-see-the-administration: denied/);
  await shows("#refused", /ada\s+1\s+exports: cost-exceeds-limit/);
  await shows("#refused", /All refusals by cause: banned \(2\), /);
  await shows(".banners", /Wrong tokens were tried.*7 requests/s);
  expect([faults, await widthOf(page)]).toEqual([[], 320]);
});

test.each([320, 360, 390, 660, 1000])(
  "at %i px each total is on one line, within its panel",
  async (width) => {
    const { page, shows } = await open({ ...PHONE, viewport: { width, height: 700 } });
    await page.route("**/v1/stats", async (route) => {
      const totals = { allowed: 8_888_888, refused: 888_888, wouldRefuse: 8_888_888, degraded: 888_888_888 };
      await route.fulfill({ json: { ...(await (await route.fetch()).json()), totals } });
    });
    await shows(".totals", /8,888,888.*889M/s);
    const broken = await page.locator(".totals :is(dt, .figure)").evaluateAll((cells) =>
      cells
        .filter((cell) => {
          const text = document.createRange();
          text.selectNodeContents(cell);
          return text.getClientRects().length > 1 || cell.scrollWidth > cell.clientWidth;
        })
        .map((cell) => cell.textContent),
    );
    expect([broken, await widthOf(page)]).toEqual([[], width]);
    await page.unrouteAll({ behavior: "ignoreErrors" });
  },
);

test("a tapped bar is let go by a second tap, or by one off the chart", async () => {
  const { page, button, shows } = await open(SMALL_PHONE);
  await button("24h").tap();
  await shows("#traffic .legend", /^Last 24h/);
  const tapBar = () => page.locator("#traffic .u-over").tap({ position: { x: 60, y: 50 } });
  for (const letGo of [tapBar, () => page.locator("#traffic h2").tap()]) {
    await tapBar();
    await shows("#traffic .legend", /^From /);
    await letGo();
    await shows("#traffic .legend", /^Last 24h/);
    expect(await page.locator("#traffic .u-cursor-x").isVisible()).toBe(false);
  }
});

test("a rule that never matches and a login rule that gives every attempt back are pointed out", async () => {
  await flood(12, "192.0.2.8", "/login");
  const { shows, lacks } = await open();
  await shows("#rules li:nth-child(2)", /All 12 attempts of the last 15m were given back.*Matched 12/s);
  await shows("#rules li:nth-child(3)", /mistyped.*No match in 15m/s);
  await flood(1, "192.0.2.8", "/login", { headers: { "X-Status": "401" } });
  await lacks("#rules", /given back/);
});

test("two shadow policies that would refuse one request are both listed, and marked everywhere", async () => {
  await flood(3, "192.0.2.9", "/search?user=pat");
  const { button, enter, shows } = await open();
  await shows("#would-refuse", /ip:192.0.2.9\s+by-address\s+2/);
  await shows("#would-refuse", /query:user:\w+\s+by-user\s+2/);
  await button("ip:192.0.2.9", "#would-refuse").click();
  await enter("Path or URL", "/search?user=pat");
  for (const panel of ["#key", "#explain", "#policies", "#rules"]) await shows(panel, /by-address\s*Shadow/);
  await shows("#traffic select", /by-user \(shadow\)/);
});

test("on the 24 h view the page follows a ban and a deploy, and says so when Weir stalls or stops", async () => {
  // The runtime has another port after a restart, and the page must keep its address.
  let [target, isStalled] = [stage.runtime.url, false];
  const relay = await startOrigin((request, response) => {
    if (isStalled) return;
    const { method, headers, url } = request;
    const upstream = send(target + url, { method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  onTestFinished(() => relay.stop());

  const { button, shows, lookUp } = await open({ url: relay.url });
  await lookUp("ada");
  await button("24h").click();
  await shows(".overview", /Requests per 15 min.*The counts are as of/s);
  await call("ban", { address: "192.0.2.66", duration: "1h" });
  await call("set-policy", { policy: "site", change: { burst: 5 } });
  await shows("#bans", /192.0.2.66/);
  await shows(".banners", /site is changed for everybody/);

  isStalled = true;
  await shows(".status", /^Not live$/);
  await shows("#key", /Not live since/);
  isStalled = false;
  await stage.runtime.kill();
  relay.server.closeAllConnections();
  await shows(".banners", /Not live since.*could not be reached\./);

  await stage.runtime.restart([await weir(varsOf(stage.origin.url, "7/month"))]);
  target = stage.runtime.url;
  await shows("#policies", /site 7 per month/);
  await shows(".banners", /A change to site does not apply.*burst/);
  await shows(".status", /^Live$/);
});

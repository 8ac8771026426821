import { expect, onTestFinished, test } from "vitest";
import { ADMIN_TOKEN, API_TOKEN, weir } from "../../harness/runtime.ts";
import { SOON, useStage } from "./stage.ts";

const NOISY = "203.0.113.66";
const MARKUP = "<img src=x onerror=alert(1)>";

const stage = useStage((ORIGIN) => {
  const vars = {
    ORIGIN,
    READ_TOKEN: "local-read-token",
    POLICIES: { site: { limit: 10, period: "1d" }, api: { limit: 2, period: "1d" } },
    RULES: [
      { policy: "site", path: "/counted" },
      { policy: "api", path: "/api/*", method: "POST", key: "header:x-api-key" },
      { name: MARKUP, action: "deny", path: "/private", unless: { ip: "198.51.100.0/24" } },
    ],
    SETTINGS: { timeout: "30s" },
  };
  // Its keys are bound to a class that cannot decide, so that every decision is degraded.
  const broken = weir(vars, { name: "broken" }).then((worker) => {
    worker.durableObjects.KEYS = worker.durableObjects.MONITOR;
    return worker;
  });
  return [weir(vars), broken, weir({ ...vars, SETTINGS: { monitor: false } }, { name: "off" })];
});
const { open, visit, flood, call } = stage;

test("an owner sees the traffic, bans the noisy address, and pulls and lifts the brake", async () => {
  const { page, faults, button, shows, enter, confirm } = await open({ token: ` ${ADMIN_TOKEN} ` });
  await shows("#traffic", /No traffic in the last 15m/);
  await flood(30, NOISY, "/counted");
  await flood(2, "192.0.2.7", "/counted");
  await shows(".totals", /Allowed\s+12\s.*Refused\s+20\s/s);
  await shows("#addresses", /203.0.113.66\s+30\s.*192.0.2.7\s+2\s/s);
  await shows("#policies", /site 10 per 1d.*Allowed 12\s+Refused 20/s);
  await expect.poll(() => page.evaluate(countRefusedPixels), SOON).toBeGreaterThan(100);
  await call("check", { policy: "api", key: "ada" });
  await page.getByLabel("Policy to chart").selectOption("api");
  await expect.poll(() => page.evaluate(countRefusedPixels), SOON).toBe(0);

  await button(`Ban ${NOISY}`).click();
  await confirm("Cancel");
  expect(await visit(NOISY, "/")).toBe(200);
  await button(`Ban ${NOISY}`).click();
  await enter("For how long", "2 Hours");
  await shows("#bans", /203.0.113.66\s+(2 h 0|1 h 59) min left/);
  expect(await visit(NOISY, "/")).toBe(403);

  await enter("Requests a second", "1");
  await confirm("Pull the brake");
  await shows(".banners", /The brake is on.*1 per 1s, 59 min \d+ s left/);
  expect(await flood(20, "192.0.2.7", "/")).toContain(503);
  await button("Lift the brake").click();
  await confirm("Lift");
  await shows("#brake", /Off/);
  expect(await flood(20, "192.0.2.7", "/")).not.toContain(503);

  await button(`Lift the ban on ${NOISY}`).click();
  await confirm("Lift ban");
  await shows("#bans", /Nobody is banned/);
  expect(await visit(NOISY, "/")).toBe(200);

  expect(await page.context().storageState({ indexedDB: true })).toEqual({ cookies: [], origins: [] });
  expect(await page.evaluate(() => [sessionStorage.length, location.search + location.hash])).toEqual([
    0,
    "",
  ]);
  expect(faults).toEqual([]);
});

/** Runs in the page. */
function countRefusedPixels() {
  const canvas = document.querySelector("canvas");
  // Chromium warns when one canvas is read again and again.
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, index) => index % 4 === 0 && red > 200 && data[index + 1] < 100).length;
}

test("on a phone, a key that is markup shows as text, and can be re-rated, blocked and reset", async () => {
  const check = () => call("check", { policy: "api", key: MARKUP });
  for (const key of [MARKUP, "k".repeat(512)]) await call("check", { policy: "api", key, cost: 3 });
  await check();
  const { page, faults, button, shows, enter, confirm } = await open({
    viewport: { width: 340, height: 700 },
  });
  await button(MARKUP).click();
  await shows("#key", /api\s+1 used, 1 left/);
  await shows("#key .subject", MARKUP);

  await enter("Limit", "50");
  await shows("dialog", MARKUP);
  await confirm("Set rate");
  await shows("#key", /Own rate\s+50 per 1d/);
  await button("Clear the rate under api").click();
  await confirm("Clear rate");
  expect(await check()).toMatchObject({ limit: 2 });

  await button("Block…").click();
  await confirm("Block");
  expect(await check()).toMatchObject({ reason: "blocked" });
  await button("Lift the block under api").click();
  await confirm("Lift block");
  expect((await check()).reason).not.toBe("blocked");
  await button("Reset…").click();
  await confirm("Reset");
  await shows("#key", /Nothing is stored/);

  expect(await page.locator("main img").count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
  expect(faults).toEqual([]);
});

test("polling keeps the focus and what is half typed, and pauses while the tab is hidden", async () => {
  const { page, button, shows } = await open();
  const nextPoll = () => page.waitForResponse("**/stats");
  await flood(40, "198.51.100.1", "/");
  await flood(50, "198.51.100.2", "/");
  await shows("#addresses", /198.51.100.2\s+50/);
  await page.getByLabel("Method").fill("PO");
  await page.getByLabel("Address or range").fill("192.0");

  await button("Ban 198.51.100.2").focus();
  await flood(60, "198.51.100.1", "/");
  await shows("#addresses li:first-child", /198.51.100.1\s+100/);
  expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Ban 198.51.100.2");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("3");
  await nextPoll();
  await page.keyboard.type("d", { delay: 200 });
  const typed = ["For how long", "Method", "Address or range"].map((label) =>
    page.getByLabel(label).inputValue(),
  );
  expect(await Promise.all(typed)).toEqual(["3d", "PO", "192.0"]);
  await page.keyboard.press("Escape");
  expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Ban 198.51.100.2");

  // A headless browser never hides a tab.
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await nextPoll();
  await setHidden(true);
  await expect(page.waitForRequest("**/stats", { timeout: 4000 })).rejects.toThrow("Timeout");
  await Promise.all([nextPoll(), setHidden(false)]);
});

test("spans that are chosen faster than Weir answers leave one poll, and one of each chart", async () => {
  const { page, button, shows } = await open();
  await shows(".status", /^Live$/);
  let [release, polls] = [() => {}, 0];
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  await page.route("**/v1/stats", (route) => gate.then(() => route.continue()));
  for (const span of ["5m", "15m", "5m", "15m", "5m"]) await button(span).click();
  release();
  await shows("#traffic .legend", /^Last 5m/);

  // The configuration is read as often as the counts should be.
  await page.waitForResponse("**/v1/get-config");
  page.on("request", (request) => request.url().endsWith("/stats") && polls++);
  for (const _ of [1, 2]) await page.waitForResponse("**/v1/get-config");
  expect(polls).toBeOneOf([1, 2, 3]);
  expect(await page.locator("canvas").count()).toBe(2);
});

test("a rule goes by its name, a denial is explained, and requests with no address are pointed out", async () => {
  const { page, faults, shows, enter } = await open();
  await visit("192.0.2.7", "/private");
  await shows("#rules", /<img src=x onerror=alert\(1\)>\s+\/private is denied\s+unless = {"ip".*Matched 1/s);
  await enter("Path or URL", "/private");
  await shows("#explain", /Turned away with 403: rule "<img.*" denies it/);

  expect(await page.locator(".banners").innerText()).not.toContain("no address");
  await visit("", "/");
  await shows(".banners", /Some requests have no address.*ip:unknown/s);
  expect(faults).toEqual([]);
});

test("mistakes are explained where they are made", async () => {
  const { page, button, shows, enter } = await open({ token: "wrong" });
  await shows(".failure", /token is wrong/);
  await enter("Token", API_TOKEN);
  await shows(".failure", /That is the API token/);
  await enter("Token", ADMIN_TOKEN);

  await enter("Address or range", "192.0.2.999");
  await shows("#bans .failure", /expected an address/);
  await enter("Address or range", "192.0.2.99");
  await enter("For how long", "5");
  await shows("dialog .failure", /ambiguous without a unit/);
  await button("Cancel").click();

  await enter("Path or URL", "/api/orders");
  await shows("#explain", /No rule counts this request/);
  await page.getByText("Headers, body and country").click();
  await page.getByLabel("Headers, one").fill("X-Api-Key 1");
  await enter("Method", "post");
  await shows("#explain .failure", /a name, a colon and a value/);
  await page.getByLabel("Headers, one").fill("X-Api-Key: 1");
  await button("Try").click();
  await shows("#explain", /Rule 1\s+api, cost 1\s+header:x-api-key:6b86b273/);
});

test("degraded decisions and a lost connection each raise a banner", async () => {
  const { page, button, shows } = await open({ worker: "broken" });
  await flood(3, NOISY, "/counted", { worker: "broken" });
  await shows(".banners", /Limits may not be exact.* 3 requests/);
  await page.context().setOffline(true);
  await shows(".banners", /Not live since.*could not be reached/);
  await shows(".totals", /Degraded\s+3\s/);
  await page.context().setOffline(false);
  await button("24h").click();
  await shows("#traffic", /Requests per 15 min/);
  await shows(".status", /^Live$/);
});

test("with the monitor off, the page says so and keys can still be looked up", async () => {
  const { page, shows, enter } = await open({ worker: "off" });
  await shows(".banners", /The monitor is off/);
  expect(await page.locator("#brake").isVisible()).toBe(false);
  await enter("Key, address or account", "ada");
  await shows("#key", /Nothing is stored/);
});

test("with the read token the page says that it is read-only, and offers no change", async () => {
  await call("ban", { address: NOISY, duration: "1h" });
  await call("brake", { rate: "500/second" });
  await call("set-rate", { key: "eve", policy: "api", rate: "5/hour" });
  await call("block", { key: "eve", duration: "1h" });
  const { page, faults, shows, lookUp } = await open({ token: "local-read-token" });
  await shows(".top-bar", /Read-only/);
  await shows("#brake", /500 per 1s/);
  await lookUp("eve");
  await shows("#key", /Blocked.*Own rate/s);
  const offered = await page.locator("main button:not(.key, .quiet)").allInnerTexts();
  expect(offered).toEqual(["Look up", "Try"]);
  expect(faults).toEqual([]);
});

test("a page of the proxied site gets no handle on a dashboard that it opens", async () => {
  const page = await stage.browser.newPage();
  onTestFinished(() => page.close());
  await page.goto(stage.runtime.url);
  const [popup] = await Promise.all([
    page.context().waitForEvent("page"),
    page.evaluate("void (globalThis.opened = open('/_weir/dashboard'))"),
  ]);
  await popup.getByLabel("Token").waitFor();
  expect([await page.evaluate("opened.closed"), await popup.evaluate("opener")]).toEqual([true, null]);
});

import { readFile } from "node:fs/promises";
import { beforeAll, expect, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { weir } from "../../harness/runtime.ts";
import { NARROW_PHONE, SOON, useStage } from "./stage.ts";

const READ_TOKEN = "local-read-token";
const MARKUP = "<img src=x onerror=alert(1)>";
const ODD_KEYS = [MARKUP, "=1+1", 'a,"b"', "two\nlines", "k".repeat(512)];
const CROWD = 230;
const NOW = "2100-06-10T12:00Z";

const MONTHLY = { algorithm: "fixed-window", limit: 1000, period: "month", history: "400d" };
const POLICIES = {
  quota: { ...MONTHLY, plans: { free: {}, pro: { limit: 5000 } } },
  crowd: MONTHLY,
  odd: MONTHLY,
  seats: { ...MONTHLY, scope: "per-client" },
  hourly: { ...MONTHLY, period: "1h", history: "30d", timeZone: "Asia/Tokyo" },
  bursts: "100/day",
};

const stage = useStage(() => [
  // This Worker's clock stands still until it is set.
  Promise.all([weir({ READ_TOKEN, POLICIES }), bundle("bench/chaos/workers/billing.ts")]).then(
    ([worker, script]) => ({ ...worker, script }),
  ),
  weir({ POLICIES: { quota: { ...MONTHLY, history: 0 } } }, { name: "plain" }),
]);
const { call } = stage;

const setClock = (time) =>
  stage.visit("", "/conditions", { method: "POST", body: JSON.stringify({ nowMs: Date.parse(time) }) });
const charge = (key, cost, more = {}) => call("charge", { policy: "quota", key, cost, ...more });
const topUpsOf = async (key) => (await call("usage", { policy: "quota", key })).topUps;

beforeAll(async () => {
  await setClock("2100-01-10T12:00Z");
  await charge("acme", 400, { plan: "free" });
  await charge("gone", 900);
  await setClock("2100-02-10T12:00Z");
  await call("top-up", { policy: "quota", key: "acme", permits: 300, id: "payment-1" });
  await charge("acme", 1500);
  await setClock("2100-05-10T12:00Z");
  await call("set-plan", { key: "acme", plan: "pro" });
  await charge("acme", 4200);
  await charge("ann", 5, { policy: "seats", client: "laptop" });
  await setClock(NOW);
  await charge("acme", 1250);
  await call("check", { policy: "bursts", key: "acme", cost: 3 });
  await call("top-up", { policy: "quota", key: "acme", permits: 2000, id: "payment-2" });
  await call("top-up", { policy: "quota", key: "acme", permits: 50 });
  await charge("bolt", 3000, { plan: "pro", anchor: "2100-01-20" });
  await charge("ann", 7, { policy: "seats", client: "laptop" });
  await charge("ann", 9, { policy: "seats", client: "phone" });
  await charge("tokyo", 4, { policy: "hourly" });
  for (const [at, key] of ODD_KEYS.entries()) await charge(key, 50 - at, { policy: "odd" });
  for (let used = 1; used <= CROWD; used++) await charge(`c${1000 + used}`, used, { policy: "crowd" });
});

/** The browser is west of Greenwich, where a month of UTC begins on the day before. */
async function open(options = {}) {
  const ui = await stage.open({ timezoneId: "America/Los_Angeles", ...options });
  return {
    ...ui,
    async list(policy, date = "") {
      await ui.field("Policy", "#customers").selectOption(policy);
      await ui.enter("Date", date, "#customers");
    },
    async download() {
      const [file] = await Promise.all([ui.page.waitForEvent("download"), ui.button("Download CSV").click()]);
      return { name: file.suggestedFilename(), text: await readFile(await file.path(), "utf8") };
    },
    listedKeys: () => ui.page.locator("#customers .key").allTextContents(),
    pageWidth: () => ui.page.evaluate(() => document.documentElement.scrollWidth),
  };
}

test("a customer's key shows its plan, usage, renewal and top-ups, each of them once", async () => {
  const { page, faults, shows, lookUp } = await open();
  await lookUp("acme");
  await shows("#key", /pro\s*Plan.*quota\s+1,250 of 5,000\s+5,800 left · Renews on Jul 1, 2100 \(UTC\)/s);
  await shows("#key", /bursts\s+3 used, 97 left/);
  await shows(
    "#key",
    /2,000 permits, id payment-2, with no end\s+Revoke.*50 permits, no id to revoke it by/s,
  );
  const state = await page.locator("#key ul").innerText();
  expect([/pro/g, /Top-up/g, /5,800/g].map((text) => state.match(text).length)).toEqual([1, 2, 1]);

  await lookUp("bolt");
  await shows("#key", /quota\s*pro\s+3,000 of 5,000\s+2,000 left · Renews on Jun 20, 2100/);
  expect(faults).toEqual([]);
});

test("past windows are a chart, whose bars can be pointed at, and a list that the keyboard opens", async () => {
  const { page, faults, shows, lookUp } = await open();
  await lookUp("acme");
  const plot = page.locator("#key .u-over");
  const pointAt = async (index) => {
    const { width } = await plot.boundingBox();
    await plot.hover({ position: { x: (width * (index + 0.5)) / 5, y: 50 } });
  };
  await expect
    .poll(() => page.locator("#key canvas").evaluate(paintedColors), SOON)
    .toEqual([true, true, true]);
  await pointAt(1);
  await shows(
    "#key .legend",
    /Feb 1, 2100 to Mar 1, 2100\s+Within the limit 1,000\s+From top-ups 300\s+Overage 200/,
  );
  await pointAt(2);
  await shows("#key .legend", /Mar 1, 2100 to May 1, 2100\s+Within the limit 0/);

  await page.getByText("3 past windows").press("Enter");
  const rows = await page.locator("#key details li").allInnerTexts();
  expect(rows.map((row) => row.replace(/\s+/g, " ").trim())).toEqual([
    "May 1, 2100 to Jun 1, 2100 pro 4,200 of 5,000",
    "Feb 1, 2100 to Mar 1, 2100 free 1,500 of 1,000 300 from top-ups · 200 overage",
    "Jan 1, 2100 to Feb 1, 2100 free 400 of 1,000",
  ]);
  expect(faults).toEqual([]);
});

/** Runs in the page. It says whether the canvas has each of the three layers' colours. */
function paintedColors(canvas) {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const pixels = new Set(new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer));
  return Array.from(document.querySelectorAll("#key .legend [data-outcome]"), (entry) => {
    const [red, green, blue] = getComputedStyle(entry, "::before").backgroundColor.match(/\d+/g).map(Number);
    return pixels.has(new Uint32Array(Uint8Array.of(red, green, blue, 255).buffer)[0]);
  });
}

test("a customer who has gone idle still has a history, and a stranger has none", async () => {
  const { button, shows, lacks, confirm, lookUp } = await open();
  await lookUp("gone");
  await shows("#key", /quota\s+0 of 1,000.*1 past window/s);
  await button("Reset…").click();
  await shows("dialog", /So does its history/);
  await lacks("dialog", /mistyped/);
  await confirm("Cancel");
  await lookUp("stranger");
  await shows("#key", /Nothing is stored/);
  await lacks("#key", /Renews/);
});

test("a top-up is added once although its answer is lost, and is revoked only when that is confirmed", async () => {
  const { page, button, enter, shows, lacks, closed, confirm, lookUp } = await open();
  await call("top-up", { policy: "quota", key: "cleo", permits: 70, id: "payment-3" });
  await lookUp("cleo");
  await page.route("**/v1/top-up", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await enter("Extra permits", "500");
  await enter("For how long", "30d");
  await shows("dialog .failure", /may or may not have taken effect/);
  await confirm("Top up");
  await shows(".toasts", /An earlier try gave the key 500 extra permits under the policy quota/);
  const [added, ...others] = await topUpsOf("cleo");
  expect(added).toEqual({
    id: expect.stringMatching(/^dashboard-\w+$/),
    permits: 500,
    endsAtMs: Date.parse("2100-07-10T12:00Z"),
  });
  expect(others).toEqual([{ id: "payment-3", permits: 70, endsAtMs: null }]);

  await charge("cleo", 1120);
  await shows("#key", /1,120 of 1,000\s+120 from top-ups · 450 left.*380 permits, id dashboard-/s);
  const revoke = button(`Revoke the top-up ${added.id} under quota`);
  await revoke.click();
  await confirm("Cancel");
  expect(await topUpsOf("cleo")).toHaveLength(2);
  await revoke.press("Enter");
  await button("Revoke top-up", "dialog").press("Enter");
  await closed();
  await shows(".toasts", /took back 380 permits/);
  await lacks("#key", /dashboard-/);
  expect(await topUpsOf("cleo")).toEqual(others);
});

test("a double click adds one top-up, and asking again adds another", async () => {
  const { button, field, enter, shows, closed, confirm, lookUp } = await open();
  await lookUp("dana");
  await field("Top up under").selectOption("quota");
  await enter("Extra permits", "25");
  await button("Top up", "dialog").dblclick();
  await closed();
  await shows("#key", /1,025 left/);
  await button("Top up…").click();
  await confirm("Top up");
  expect((await topUpsOf("dana")).map(({ permits }) => permits)).toEqual([25, 25]);
});

test("the list is read only on request, shows its progress, and ranks the customers of every page", async () => {
  const { page, faults, button, shows, list, listedKeys, download } = await open();
  let release = () => {};
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  let pages = 0;
  await page.route("**/v1/list-usage", async (route) => {
    if (++pages === 2) await gate;
    await route.continue();
  });
  await shows(".status", /^Live$/);
  expect(pages).toBe(0);
  await list("crowd");
  await shows("#customers", /Read 100 customers of crowd so far/);
  expect([await listedKeys(), await button("Download CSV").count()]).toEqual([[], 0]);
  release();
  await shows(
    "#customers",
    /230 customers of crowd, as of.*Used 26,565.*1\s*c1230\s+230 of 1,000.*1 to 12 of 230/s,
  );
  await button("Next", "#customers").press("Enter");
  await shows("#customers", /13\s*c1218\s+218 of 1,000/);
  expect((await download()).text.split("\r\n")).toHaveLength(1 + CROWD + 1);

  await button("c1218").click();
  await shows("#key", /c1218.*crowd\s+218 of 1,000/s);
  await button("Refresh", "#special").click();
  for (const _ of [1, 2]) await page.waitForResponse("**/v1/get-config");
  expect(pages).toBe(3);
  expect(faults).toEqual([]);
});

test("a date lists each customer's window around it, in the policy's zone, and downloads as CSV", async () => {
  const { faults, shows, list, download } = await open();
  await list("quota", "2100-01-31");
  await shows(
    "#customers",
    /2 customers of quota, on 2100-01-31.*gone\s+900 of 1,000.*acme\s*free\s+400 of/s,
  );
  expect(await download()).toEqual({
    name: "quota-usage-2100-01-31.csv",
    text: [
      "key,client,plan,startsAt,endsAt,limit,used,fromTopUps,overage",
      '"acme","","free",2100-01-01T00:00:00.000Z,2100-02-01T00:00:00.000Z,1000,400,0,0',
      '"gone","","",2100-01-01T00:00:00.000Z,2100-02-01T00:00:00.000Z,1000,900,0,0',
      "",
    ].join("\r\n"),
  });
  await list("quota", "2100-03-15");
  await shows("#customers", /0 customers.*No kept window/s);
  await list("hourly", "2100-06-10T21:30");
  await shows("#customers", /tokyo\s+4 of 1,000\s+Jun 10, 2100 21:00 to Jun 10, 2100 22:00/);
  expect(faults).toEqual([]);
});

test("a page that fails leaves an error and no list or CSV, and the reading can go on from it", async () => {
  const { page, button, shows, list, listedKeys } = await open();
  await list("quota");
  await shows("#customers", /acme/);
  let pages = 0;
  await page.route("**/v1/list-usage", (route) => (++pages === 2 ? route.abort() : route.continue()));
  await list("crowd");
  await shows("#customers .failure", /A page of the list failed: .*could not be reached/);
  expect([await listedKeys(), await button("Download CSV").count()]).toEqual([[], 0]);
  await button("Go on").click();
  await shows("#customers", /230 customers of crowd.*Used 26,565/s);
  expect(pages).toBe(4);
});

test("a listing that is stopped or replaced reads no further, and its late answer is dropped", async () => {
  const { page, button, shows, list } = await open();
  const held = [];
  await page.route("**/v1/list-usage", (route) =>
    route.request().postDataJSON().policy === "crowd" ? held.push(route) : route.continue(),
  );
  await list("crowd");
  await button("Stop").click();
  await shows("#customers", /Stopped after 0 customers/);
  await button("Go on").click();
  await list("odd");
  await shows("#customers", /5 customers of odd/);
  await Promise.all(held.map((route) => route.fetch().then((response) => route.fulfill({ response }))));
  await page.waitForResponse("**/v1/get-config");
  await shows("#customers", /5 customers of odd/);
  expect(held).toHaveLength(2);
});

test("of 10,000 customers, one page is rendered and all are downloaded", async () => {
  const { page, shows, list, listedKeys, download } = await open();
  const [like] = (await call("list-usage", { policy: "crowd" })).keys;
  await page.route("**/v1/list-usage", (route) => {
    const first = Number(route.request().postDataJSON().cursor ?? 0);
    const keys = Array.from({ length: 100 }, (_, at) => ({
      ...like,
      key: `k${first + at}`,
      used: first + at + 1,
    }));
    return route.fulfill({ json: { keys, cursor: first < 9900 ? String(first + 100) : null } });
  });
  await list("crowd");
  await shows("#customers", /10,000 customers.*Used 50,005,000.*k9999/s);
  expect(await listedKeys()).toHaveLength(12);
  expect((await download()).text.split("\r\n")).toHaveLength(10_002);
});

test("under a per-client rate, a row leads to that client's windows", async () => {
  const { page, shows, list } = await open();
  await list("seats");
  await shows("#customers", /ann\s*, client phone\s+9 of.*ann\s*, client laptop\s+7 of/s);
  await page.locator("#customers .key").last().click();
  await shows("#key", /seats, client laptop\s+7 of 1,000.*1 past window.*seats, client phone\s+9 used/s);
});

test("on a phone, odd keys stay text in the list, the key's panel and the CSV, and nothing overflows", async () => {
  const { page, faults, shows, list, listedKeys, download, lookUp, pageWidth } = await open({
    ...NARROW_PHONE,
    colorScheme: "dark",
  });
  await list("odd");
  await expect.poll(listedKeys, SOON).toEqual(ODD_KEYS);
  for (const [at, key] of ODD_KEYS.entries()) {
    await page.locator("#customers .key").nth(at).tap();
    await shows("#key .live", new RegExp(`odd\\s+${50 - at} of 1,000`));
    expect(await page.locator("#key .subject").textContent()).toBe(key);
    expect(await pageWidth()).toBe(320);
  }
  const { text } = await download();
  for (const cell of [`"${MARKUP}"`, `"'=1+1"`, '"a,""b"""', '"two\nlines"'])
    expect(text).toContain(`\r\n${cell},`);

  await lookUp("acme");
  await page.getByText("3 past windows").tap();
  await page.locator("#key .u-over").tap({ position: { x: 10, y: 50 } });
  await shows("#key .legend", /Jan 1, 2100 to Feb 1, 2100\s+Within the limit 400/);
  expect([await pageWidth(), await page.locator("main img").count()]).toEqual([320, 0]);
  expect(faults).toEqual([]);
});

test("the read token sees usage, top-ups and the list, and is offered no change", async () => {
  const { page, faults, button, shows, list, download } = await open({ token: READ_TOKEN });
  await list("quota", "2100-02-10");
  await button("acme", "#customers").click();
  await shows("#key", /1,250 of 5,000.*3 past windows.*id payment-2/s);
  expect((await download()).text).toContain(",1000,1500,300,200");
  const offered = await page.locator(":is(#key, #customers) button:not(.key)").allInnerTexts();
  expect(offered).toEqual(["Look up", "List", "Download CSV"]);
  expect(faults).toEqual([]);
});

test("a site with no history has no list, no top-up form and no call for usage", async () => {
  await stage.runtime.call("check", { policy: "quota", key: "acme" }, stage.runtime.urlOf("plain"));
  const { page, button, shows, lookUp } = await stage.open({ worker: "plain" });
  const asked = [];
  page.on("request", (request) => request.url().endsWith("usage") && asked.push(request.url()));
  await lookUp("acme");
  await shows("#key", /quota\s+1 used, 999 left/);
  expect([await page.locator("#customers").count(), await button("Top up…").count(), asked]).toEqual([
    0,
    0,
    [],
  ]);
});

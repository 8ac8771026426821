import { expect, onTestFinished, test } from "vitest";
import { weir } from "../../harness/runtime.ts";
import { PHONE, useStage } from "./stage.ts";

const { open, visit, flood, call } = useStage((ORIGIN) => [
  weir({
    ORIGIN,
    POLICIES: { site: "1000/day", api: { limit: 10, period: "1d", burst: 2 } },
    RULES: [{ policy: "site" }],
    SETTINGS: { timeout: "30s" },
  }),
]);

const bannedNow = async () => (await call("stats")).bans.map(({ address }) => address);
const hoursUntil = ({ endsAtMs }) => Math.round((endsAtMs - Date.now()) / 3_600_000);

test("on a phone, a tapped bar is in the legend, and the brake's time and the way to lift it are in its panel", async () => {
  await flood(7, "192.0.2.7");
  const { page, faults, button, enter, shows, confirm } = await open(PHONE);
  await button("24h").tap();
  await shows("#traffic", /per 15 min.*Last 24h\s+Allowed 7\s/s);
  const plot = page.locator("#traffic .u-over");
  const { width } = await plot.boundingBox();
  await plot.tap({ position: { x: 20, y: 50 } });
  await shows("#traffic .legend", /^From .*Allowed 0\s/s);
  // The requests are in the last bar, unless a new one has just begun.
  const allowed = [];
  for (const back of [0.5, 1.5]) {
    const before = await page.locator("#traffic .legend").innerText();
    await plot.tap({ position: { x: width * (1 - back / 97), y: 50 } });
    await expect.poll(() => page.locator("#traffic .legend").innerText()).not.toBe(before);
    allowed.push(Number(await page.locator("#traffic [data-outcome=allowed] b").innerText()));
  }
  expect(allowed[0] + allowed[1]).toBe(7);

  await enter("Requests a second", "200");
  await confirm("Pull the brake");
  await shows("#brake", /200 per 1s, (1 h 0 min|59 min \d+ s) left/);
  await button("Lift…", "#brake").tap();
  await confirm("Lift");
  await shows("#brake", /Off/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  expect(faults).toEqual([]);
});

test("changing the brake or banning again keeps the end, unless another is typed", async () => {
  await call("brake", { rate: "100/second", duration: "6h" });
  await call("ban", { address: "192.0.2.40", duration: "7d" });
  const { enter, shows, closed, confirm } = await open();
  await shows("#brake", /100 per 1s/);
  await enter("Requests a second", "300");
  await shows("dialog", /keep the end as it is: (6 h|5 h 59)/);
  await confirm("Change the brake");
  await enter("Address or range", "192.0.2.40");
  await confirm("Ban");
  const { brake, bans } = await call("stats");
  expect([brake.rate.limit, hoursUntil(brake), hoursUntil(bans[0])]).toEqual([300, 6, 168]);

  await enter("Address or range", "192.0.2.40");
  await enter("For how long", "2h");
  await closed();
  expect(hoursUntil((await call("stats")).bans[0])).toBe(2);
  await call("unban", { address: "192.0.2.40" });
});

test("a field can be edited after its dialog is confirmed or left by keyboard", async () => {
  const { page, field, enter, closed } = await open();
  for (const leave of ["Enter", "Escape"]) {
    await enter("Requests a second", "20");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.press(leave);
    await closed();
    for (const key of ["End", "Backspace", "Backspace", "3", "0"]) await page.keyboard.press(key);
    expect(await field("Requests a second").inputValue()).toBe("30");
    for (const key of ["Control+A", "4"]) await page.keyboard.press(key);
    expect(await field("Requests a second").inputValue()).toBe("4");
  }
  await call("brake", { rate: null });
});

test("a ban shows its size and offers what was likely meant, and a lift says what still holds", async () => {
  const { button, field, enter, shows, confirm } = await open();
  await enter("Address or range", "203.0.113.66/2");
  await field("192.0.0.0/2: 1,073,741,824 addresses, which is 1/4 of IPv4").check();
  await shows("dialog .warning", /A range this large/);
  await field("203.0.113.66: one address").check();
  await confirm("Ban");
  await enter("Address or range", "2001:db8:1:1::7");
  await confirm("Ban");
  await enter("Address or range", "203.0.113.0/24");
  await shows("dialog", /256 addresses/);
  await confirm("Ban");
  expect(await bannedNow()).toEqual(["203.0.113.66", "2001:db8:1:1::/64", "203.0.113.0/24"]);

  await button("Lift the ban on 203.0.113.66").click();
  await confirm("Lift ban");
  await shows(".toasts", /stays banned as part of 203.0.113.0\/24/);
  expect(await visit("203.0.113.66")).toBe(403);
  await button("Banned 203.0.113.66").click();
  await shows("dialog", /203.0.113.0\/24\s+The ban on 256 addresses ends/);
  await confirm("Lift ban");
  expect(await visit("203.0.113.66")).toBe(200);
});

test("a change that is on its way when its dialog is closed still shows how it went", async () => {
  const { page, button, enter, shows, closed } = await open();
  let gate = Promise.resolve();
  await page.route("**/v1/ban", (route) => gate.then(() => route.continue()));
  for (const [duration, leave, result] of [
    ["1h", () => page.keyboard.press("Escape"), /Banned 192.0.2.50/],
    ["soon", () => button("Close").click(), /“Ban: 192.0.2.50” failed. duration: expected/],
  ]) {
    let release = () => {};
    gate = new Promise((resolve) => {
      release = resolve;
    });
    await enter("Address or range", "192.0.2.50");
    await enter("For how long", duration);
    await shows("dialog", /on its way/);
    await leave();
    await closed();
    release();
    await shows(".toasts", result);
  }
  await shows("#bans", /192.0.2.50/);
});

test("a policy is raised and shadowed for everybody, stays in sight with its line, and is ended", async () => {
  const check = (cost) => call("check", { policy: "api", key: "ada", cost });
  await check(2);
  const { page, faults, button, field, enter, shows, lacks, closed, confirm } = await open({
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await button("Change api").click();
  await button("Change for everybody…").click();
  await shows("#policies .failure", /has already/);
  await enter("Period", "60", "#policies");
  await shows("#policies .failure", /^Period: "60" is ambiguous without a unit/);
  await field("Period", "#policies").fill("1d");
  await enter("Limit", "20", "#policies");
  await enter("For how long", "6h");
  await closed();
  expect(await check(1)).toMatchObject({ allowed: true, limit: 20, remaining: 1 });
  await shows(
    ".banners",
    /api is changed for everybody.*20 per 1d.*burst 4, (6 h|5 h 59).*configured as 10 per 1d/,
  );
  await page.getByText("Keep it for good").click();
  await button("Copy").click();
  await button("Copied").waitFor();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(/^api = {.*limit = 20/);

  await field("Shadow", "#policies").check();
  await button("Change for everybody…").click();
  await shows("dialog", /blocks under it stop refusing too, while bans hold/);
  await confirm("Change policy");
  await shows("#policies", /api\s*Shadow 20 per 1d\s*Changed/);
  expect(await check(4)).toMatchObject({ allowed: true, wouldRefuse: true });
  expect((await call("get-config")).changes.map(hoursUntil)).toEqual([6]);

  await button("End the change to api").click();
  await confirm("End change");
  await lacks("main", /Changed|is changed/);
  await shows("main:focus", /Policies/);
  expect(await check(1)).toMatchObject({ allowed: false, limit: 10 });
  expect(faults).toEqual([]);
});

test("a second change to a policy keeps what another admin changed meanwhile, and each field its own end", async () => {
  const changes = async () => (await call("get-config")).changes;
  await call("set-policy", { policy: "api", change: { limit: 20, burst: 7 }, duration: "6h" });
  onTestFinished(() => call("set-policy", { policy: "api", change: null }));
  const { button, field, enter, shows, lacks, closed, confirm } = await open();
  await button("Change api").click();
  await field("Shadow", "#policies").check();
  await button("Change for everybody…").click();
  await call("set-policy", { policy: "api", change: { period: "2d" } });
  await enter("For how long", "30m");
  await closed();
  await shows(
    ".banners",
    /20 per 2d.*burst 7, in shadow mode, (6 h|5 h 59).*shadow ends sooner: (30|29) min/s,
  );

  await field("Shadow", "#policies").uncheck();
  await enter("Burst", "", "#policies");
  await confirm("Change policy");
  await lacks(".banners", /shadow/);
  expect((await changes()).map((one) => [one.change, hoursUntil(one)])).toEqual([
    [{ limit: 20, period: "2d" }, 6],
  ]);
});

test("a change that the configuration has caught up with is offered to be ended, not kept", async () => {
  await call("set-policy", { policy: "api", change: { limit: 10 } });
  const { shows, lacks } = await open();
  await shows(
    ".banners",
    /configuration now says the same as the change to api: 10 per 1d.*can end the change/,
  );
  await lacks(".banners", /Keep it for good/);
  await call("set-policy", { policy: "api", change: null });
});

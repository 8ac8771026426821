import { expect, onTestFinished, test } from "vitest";
import { weir } from "../../harness/runtime.ts";
import { NARROW_PHONE, useStage } from "./stage.ts";

const EMAIL = "pat+shop@example.com";

const { open, visit, flood, call } = useStage((ORIGIN) => [
  weir({
    ORIGIN,
    POLICIES: {
      site: "1000/day",
      api: { limit: 100, period: "1d", burst: 20, plans: { pro: { limit: 900 }, team: { limit: 5000 } } },
      logins: { algorithm: "sliding-window", limit: 2, period: "15m", blockFor: "1h" },
      exports: { algorithm: "concurrency", limit: 3, maxHold: "1h" },
    },
    RULES: [
      {
        name: "login",
        policy: "logins",
        method: "POST",
        path: "/login",
        key: ["ip", "body:email"],
        countStatus: 401,
        onMissingKey: "reject",
      },
      { name: "pages", policy: "site" },
      { policy: "api", path: "/api/*", key: "header:x-api-key" },
    ],
    SETTINGS: { timeout: "30s", allow: "198.51.100.7", deny: ["2001:DB8:BAD::/48"] },
  }),
]);

const reasonsOf = (key) =>
  Promise.all(["site", "api"].map(async (policy) => (await call("peek", { policy, key })).reason));
const logIn = (address, status) =>
  visit(address, "/login", {
    method: "POST",
    headers: { "X-Status": status },
    body: new URLSearchParams({ email: EMAIL }),
  });

test("a block is on the chosen policy unless every policy is chosen, and each is lifted by itself", async () => {
  const { faults, button, field, shows, lacks, confirm, lookUp } = await open();
  await lookUp("ada");
  await field("Policy", "#key").selectOption("api");
  await button("Block…").click();
  await confirm("Block");
  expect(await reasonsOf("ada")).toEqual([undefined, "blocked"]);
  await button("Block…").click();
  await field("Under every policy").check();
  await confirm("Block");
  expect(await reasonsOf("ada")).toEqual(["blocked", "blocked"]);

  await button("Lift the block under api").click();
  await confirm("Lift block");
  await shows(".toasts", /api is lifted. The key is still blocked under every policy/);
  await button("Dismiss").click();
  await call("block", { key: "ada", policy: "api", duration: "1h" });
  await button("Lift the block under every policy").click();
  await confirm("Lift block");
  await shows(".toasts", /every policy is lifted. The key is still blocked under the policy api/);
  expect(await reasonsOf("ada")).toEqual([undefined, "blocked"]);
  await button("Dismiss").click();
  await button("Lift the block under api").click();
  await confirm("Lift block");
  await shows(".toasts", /api is lifted\.\s*$/);
  await lacks("#key", /Blocked/);
  await shows("#key:focus", /ada/);
  expect(faults).toEqual([]);
});

test("a block says under which policies shadow mode keeps it from refusing", async () => {
  await call("set-policy", { policy: "site", change: { shadow: true } });
  onTestFinished(() => call("set-policy", { policy: "site", change: null }));
  const { button, shows, confirm, lookUp } = await open();
  await lookUp("ip:192.0.2.60");
  await button("Block…").click();
  await shows("dialog", /It is blocked under every policy.\s+It is not refused under site, as shadow/);
  await confirm("Block");
  for (const part of [".toasts", "#key"]) await shows(part, /not refused under site/);
});

test("on a phone, the burst's placeholder fits its field", async () => {
  const { page, field, lookUp } = await open({ viewport: { width: 375, height: 700 } });
  await lookUp("eve");
  const spareWidth = await field("Burst", "#key").evaluate((input) => {
    const { font, paddingLeft, paddingRight } = getComputedStyle(input);
    const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font });
    const padding = Number.parseFloat(paddingLeft) + Number.parseFloat(paddingRight);
    return input.clientWidth - padding - pen.measureText(input.placeholder).width;
  });
  // Chromium keeps this much of a number's field for its arrows.
  expect(spareWidth).toBeGreaterThanOrEqual(15);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
});

test("an open key follows a change that is made elsewhere, and the end of its block", async () => {
  const { shows, lookUp } = await open();
  await lookUp("bob");
  await call("block", { key: "bob", duration: "1h" });
  await shows("#key", /Blocked/);
  await call("block", { key: "bob", duration: "1s" });
  await shows("#key", /Nothing is stored/);
});

test("an e-mail address leads to its lockout, and once that is lifted the user gets in", async () => {
  const statuses = [];
  for (const status of ["401", "401", "401", "200"]) statuses.push(await logIn("192.0.2.20", status));
  expect(statuses).toEqual([401, 401, 429, 429]);

  const { page, button, shows, confirm, lookUp } = await open();
  await lookUp(EMAIL);
  await button("Reset…").click();
  await shows("dialog", /concerns only the key.*together with ip/);
  await confirm("Cancel");
  await page.locator(".relatives .key", { hasText: "ip:192.0.2.20|" }).click();
  await shows("#key", /logins\s*Locked out/);
  await lookUp(`${EMAIL} 192.0.2.20`, await page.locator("#key .subject").innerText());
  await button("Lift the lockout under logins").click();
  await confirm("Lift lockout");
  expect(await logIn("192.0.2.20", "200")).toBe(200);
});

test("a pasted space, a bare address and one IPv6 address lead to the real key", async () => {
  const { button, shows, confirm, lookUp } = await open();
  for (const [typed, key] of [
    ["user:9 ", "user:9"],
    [" 192.0.2.30", "ip:192.0.2.30"],
    ["2001:DB8:1:1::7", "ip:2001:db8:1:1::/64"],
  ]) {
    await lookUp(typed, key);
    await button("Block…").click();
    await confirm("Block");
    expect(await reasonsOf(key)).toContain("blocked");
  }
  expect([await visit("192.0.2.30"), await visit("2001:db8:1:1::8")]).toEqual([429, 429]);

  await button("“2001:DB8:1:1::7”").click();
  await shows("#key", /concerns only the key "2001:DB8:1:1::7"/);
  await button("Block…").click();
  await button("Block", "dialog").click();
  await shows("dialog .failure", /stands for the key ip:2001:db8:1:1::\/64/);
});

test("an API key leads to its hash, where the panel stays after a reset", async () => {
  await visit("192.0.2.31", "/api/orders", { headers: { "X-Api-Key": "sk_123" } });
  const { button, enter, shows, confirm } = await open();
  await enter("Key, address or account", "sk_123");
  await shows("#key", /header:x-api-key:\w+.*api\s+1 used/s);
  await button("Reset…").click();
  await confirm("Reset");
  await shows("#key", /header:x-api-key:\w+\s+This is the key for.*Nothing is stored/s);
});

test("a key's only policy is preselected, a lower rate lowers the burst, and a second change keeps the end", async () => {
  await call("check", { policy: "api", key: "cy" });
  const { field, enter, shows, closed, confirm, lookUp } = await open();
  await lookUp("cy");
  expect(await field("Policy", "#key").inputValue()).toBe("api");
  await enter("Limit", "50");
  await enter("For how long", "6h");
  await closed();
  const [before] = (await call("inspect", { key: "cy" })).rates;
  expect(before).toMatchObject({ policy: "api", rate: { limit: 50, period: "1d", burst: 10 } });

  await shows("#key", /Own rate/);
  await enter("Limit", "25");
  await confirm("Set rate");
  const [after] = (await call("inspect", { key: "cy" })).rates;
  expect(after.rate).toMatchObject({ limit: 25, burst: 5 });
  expect(Math.abs(after.endsAtMs - before.endsAtMs)).toBeLessThan(20_000);
});

test("special treatment is listed, and a key shows its plan, usage, top-ups and slots", async () => {
  const key = "org:7";
  await call("top-up", { key, policy: "api", permits: 5000 });
  await call("check", { key, policy: "site", cost: 40 });
  for (const id of ["a", "b"]) await call("check", { key, policy: "exports", id });
  const { faults, button, field, shows, lacks, confirm } = await open();
  await shows("#lists", /allow\s*1.*198.51.100.7.*deny\s*1.*2001:db8:bad::\/48/s);
  await button(key, "#special").click();
  await button("Set plan…").click();
  await confirm("Set plan");
  await shows("#special", /org:7\s+Plan pro, with no end\s+A top-up of 5,000 under api/);
  for (const text of [
    /pro\s*Plan/,
    /site\s+40 used, 960 left/,
    /Top-up\s+5,000 permits/,
    /2 of 3 slots in use/,
  ])
    await shows("#key", text);
  await field("Policy", "#special").selectOption("logins");
  await lacks("#special", key);
  expect(faults).toEqual([]);
});

test("the list of special keys has pages", async () => {
  const keys = Array.from({ length: 101 }, (_, at) => `z${1000 + at}`);
  await Promise.all(keys.map((key) => call("set-plan", { key, plan: "pro" })));
  const { button, shows } = await open();
  await button("Next").click();
  await shows("#special", /z1100/);
  await button("Previous").click();
  await shows("#special", /z1000/);
});

test("trying a login asks for its field, and finds the key that a real one is counted under", async () => {
  await logIn("2001:db8:2:2::9", "401");
  const { page, button, field, enter, shows } = await open();
  await field("Method").fill("POST");
  await field("From address").fill("2001:db8:2:2::/64");
  await enter("Path or URL", "/login");
  await shows("#explain", /pages\s+site, cost 1\s+ip:2001:db8:2:2::\/64\s+login\s+logins needs body:email/);

  await enter("email, in the body", EMAIL);
  const link = page.locator("#explain .live .key", { hasText: "body:email" });
  const key = await link.innerText();
  await link.click();
  await shows("#key", /logins\s+1 used/);

  await field("email, in the body").fill("");
  await page.getByText("Headers, body and country").click();
  await page.locator("[name=body]").fill(`email=${EMAIL}`);
  await Promise.all([
    page.waitForResponse((response) => response.request().postData()?.includes("email=")),
    button("Try").click(),
  ]);
  expect(await link.innerText()).toBe(key);
});

test("trying the request of a locked-out or blocked customer says which key refuses it, and for how long", async () => {
  for (const _ of [1, 2, 3]) await logIn("192.0.2.70", "401");
  const { field, enter, shows, lacks } = await open(NARROW_PHONE);
  await field("Method").fill("POST");
  await field("From address").fill("192.0.2.70");
  await enter("Path or URL", "/login");
  await enter("email, in the body", "somebody@example.com");
  await shows("#explain", /logins, cost 1/);
  await lacks("#explain", /refused/);
  await enter("email, in the body", EMAIL);
  await shows("#explain", /refused now by logins.*locked out, (1 h 0|59) min.*ip:192.0.2.70\|body:email/s);
  await call("block", { key: "ip:192.0.2.70", duration: "forever" });
  await shows("#explain", /refused now by site.*blocked.*with no end:\s+ip:192.0.2.70\s/s);
});

test("Reset offers what refuses the key, and says what still does", async () => {
  const key = "flo";
  for (const policy of ["site", "logins", "logins", "logins"]) await call("check", { policy, key });
  await call("check", { policy: "api", key, cost: 20 });
  const { page, button, shows, confirm, lookUp } = await open(NARROW_PHONE);
  await lookUp(key);
  await button("Reset…").click();
  expect(await page.locator("dialog label").allInnerTexts()).toEqual([
    "Only under logins, where it is locked out",
    "Only under api, where it is out of permits",
    "Under every policy",
  ]);
  await confirm("Reset");
  await shows(
    ".toasts",
    /reset under the policy logins. The key is still out of permits under the policy api/,
  );
  expect((await call("inspect", { key })).buckets.map(({ policy }) => policy)).toEqual(["site", "api"]);
});

test("an open key follows a change to its policy, but for what is being typed", async () => {
  await call("check", { policy: "api", key: "gus", cost: 10 });
  onTestFinished(() => call("set-policy", { policy: "api", change: null }));
  const { field, shows, lookUp } = await open();
  await lookUp("gus");
  await field("Period", "#key").fill("3");
  await call("set-policy", { policy: "api", change: { limit: 1000, period: "2d" } });
  await shows("#key", /10 used, 90 left.*1,000 per 2d/s);
  await shows("#policies", /pro: 900 per 2d/);
  const typed = ["Limit", "Period"].map((label) => field(label, "#key").inputValue());
  expect(await Promise.all(typed)).toEqual(["1000", "3"]);
});

test("Set plan on a key with its own rate says that the rate wins", async () => {
  await call("set-rate", { policy: "api", key: "hal", rate: "7/day" });
  const { button, shows, confirm, lookUp } = await open();
  await lookUp("hal");
  await button("Set plan…").click();
  await shows("dialog", /where it has no rate of its own.*own rate under api wins/s);
  await confirm("Set plan");
  await shows(".toasts", /own rate under api wins/);
});

test("the list of plans opens on the key's plan, whether that is stored or named by its checks", async () => {
  await call("set-plan", { key: "ida", plan: "team" });
  await call("check", { policy: "api", key: "jo", plan: "team" });
  const { field, lookUp } = await open();
  for (const key of ["ida", "jo"]) {
    await lookUp(key);
    expect(await field("Plan", "#key").inputValue()).toBe("team");
  }
});

test("a refresh moves no list, and loses nothing that is typed", async () => {
  for (const _ of [1, 2]) await visit("192.0.2.80");
  const { page, button, field, shows, lookUp } = await open();
  const refreshed = async () => {
    for (const _ of [1, 2]) await page.waitForResponse("**/v1/stats");
  };
  await shows("#addresses", /192.0.2.80/);
  await lookUp("kim");
  await field("Limit", "#key").fill("77");
  await button("Block…").click();
  await page.keyboard.type("12");
  const ranking = await page.locator("#addresses").innerText();
  await call("check", { policy: "logins", key: "kim" });
  await flood(30, "192.0.2.81");
  await shows("#key", /logins\s+1 used/);
  await refreshed();
  await page.keyboard.type("h");
  const values = [field("For how long"), field("Policy", "#key"), field("Limit", "#key")];
  expect(await Promise.all(values.map((one) => one.inputValue()))).toEqual(["12h", "site", "77"]);
  expect(await page.locator("#addresses").innerText()).toBe(ranking);
  await page.keyboard.press("Escape");
  await shows("#addresses", /192.0.2.81/);

  await field("Policy", "#key").click();
  await page.keyboard.press("Home");
  await refreshed();
  await page.keyboard.press("Enter");
  expect(await field("Policy", "#key").inputValue()).toBe("api");
});

test("Clear during a trial brings back the paid plan, and keeps the billing day", async () => {
  const key = "lee";
  await call("set-plan", { key, plan: "pro", anchor: "2026-01-31" });
  await call("set-plan", { key, plan: "team", duration: "14d" });
  const { button, shows, confirm, lookUp } = await open();
  await lookUp(key);
  await button("Clear the plan").click();
  await shows("dialog", /goes back to the plan pro/);
  await confirm("Clear plan");
  await shows(".toasts", /plan is pro again/);
  await shows("#key", /pro\s*Plan\s+with no end.*2026-01-31\s*Anchor/s);
  await button("Clear the anchor").click();
  await confirm("Clear anchor");
  const { plan, anchor } = await call("inspect", { key });
  expect([plan, anchor]).toEqual([{ name: "pro", endsAtMs: null }, undefined]);
});

import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser } from "../../harness/browser.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";

const methodsSeen = [];
let app: Origin;
let stranger: Origin;
let origin: Origin;
let runtime: Runtime;
let browser: Browser;

beforeAll(async () => {
  const blankPage = (_request, response) =>
    response.setHeader("Content-Type", "text/html").end("<title>App</title>");
  [app, stranger] = [await startOrigin(blankPage), await startOrigin(blankPage)];
  origin = await startOrigin((request, response) => {
    if (request.url === "/api") methodsSeen.push(request.method);
    const cors = { "Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "Content-Type" };
    response.writeHead(200, { ...cors, "Access-Control-Max-Age": "0" }).end("ok");
  });
  runtime = await Runtime.start(
    await weir({
      ORIGIN: origin.url,
      POLICIES: { api: { limit: 1, period: "1m" }, pages: { limit: 1, period: "15m" }, daily: "1/day" },
      RULES: [
        { policy: "api", path: "/api" },
        { policy: "pages", path: "/page" },
        { policy: "api", path: "/report" },
        { policy: "daily", path: "/report", key: "query:user" },
      ],
      SETTINGS: { corsOrigins: app.url, timeout: "30s" },
    }),
    await weir({ ORIGIN: origin.url, POLICIES: { api: "many" } }, { name: "invalid" }),
  );
  browser = await launchBrowser();
});
afterAll(() => Promise.all([browser.close(), runtime.stop(), origin.stop(), app.stop(), stranger.stop()]));

async function postFrom(site) {
  const page = await browser.newPage();
  await page.goto(site.url);
  return page.evaluate(async (url) => {
    const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: "{}" };
    const response = await fetch(url, init).catch(() => undefined);
    if (!response) return "unreadable";
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: await response.text(),
    };
  }, `${runtime.url}/api`);
}

test("preflights are free, and only a listed origin's page can read the 429", async () => {
  expect(await postFrom(app)).toMatchObject({
    status: 200,
    headers: { "ratelimit-policy": '"api";q=1;w=60' },
  });
  expect(await postFrom(app)).toMatchObject({
    status: 429,
    headers: { "retry-after": expect.stringMatching(/^[1-9]\d?$/) },
    body: expect.stringContaining('"violated-policies":["api"]'),
  });
  expect(methodsSeen).toEqual(["OPTIONS", "POST", "OPTIONS"]);
  expect(await postFrom(stranger)).toBe("unreadable");
});

test("a refused navigation shows a page that fits a phone and loads nothing else", async () => {
  const page = await browser.newPage({ viewport: { width: 320, height: 568 } });
  await page.goto(`${runtime.url}/page`);
  const requested = [];
  page.on("request", (request) => requested.push(new URL(request.url()).pathname));
  expect((await page.reload()).status()).toBe(429);
  expect(await page.title()).toBe("Too many requests");
  expect(await page.getByRole("main").innerText()).toMatch(/^Too many requests.*try again in 15 minutes\.$/s);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);
  expect(requested).toEqual(["/page"]);
});

test("a visitor who has spent two limits with different keys is told the longer wait", async () => {
  const headers = { "CF-Connecting-IP": "192.0.2.7" };
  const { matches } = await runtime.call("explain", { url: "/report?user=pat", ip: "192.0.2.7" });
  for (const { policy, key } of matches) await runtime.call("check", { policy, key });
  const page = await browser.newPage({ extraHTTPHeaders: headers });
  await page.goto(`${runtime.url}/report?user=pat`);
  expect(await page.getByRole("main").innerText()).toMatch(/try again in 24 hours\.$/);
});

test("while the configuration is invalid a visitor gets a page, and an admin the cause", async () => {
  const page = await browser.newPage();
  expect((await page.goto(runtime.urlOf("invalid"))).status()).toBe(500);
  expect(await page.getByRole("main").innerText()).toMatch(/^This site is unavailable/);
  await page.goto(`${runtime.urlOf("invalid")}/_weir/dashboard`);
  await page.getByLabel("Token").fill(ADMIN_TOKEN);
  await page.keyboard.press("Enter");
  expect(await page.getByRole("alert").innerText()).toMatch(/configuration/);
});

import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "../../harness/browser.ts";
import { weir } from "../cli/run.ts";
import { caddyLog, folderWith, times } from "../support/access-log.ts";

const MARKUP = "/</script><img/src=x/onerror=document.title=1>";

test("a replay's page draws its timeline, loads nothing, and keeps the log's text as text", async () => {
  const at = folderWith({
    "wrangler.toml": '[vars]\nPOLICIES = { two = "2/hour" }\nRULES = [{ policy = "two" }]',
  });
  const stdin = `${caddyLog(times(7, { target: MARKUP }))}<b>no request</b>\n`;
  expect(await weir(["replay", "--html", "report.html"], { cwd: at(), stdin })).toMatchObject({
    exitCode: 0,
  });

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const events = [];
  page.on("request", (request) => events.push(request.url())).on("pageerror", (error) => events.push(error));
  const url = pathToFileURL(at("report.html")).href;
  await page.goto(url);

  await page.locator(".u-over").hover();
  await expect.poll(() => page.locator(".u-legend").textContent()).toMatch(/refused5allowed2/);
  expect(await page.locator("td").allTextContents()).toEqual(
    expect.arrayContaining([MARKUP, expect.stringContaining("<b>no request</b>")]),
  );
  expect(await page.locator("img, b").count()).toBe(0);
  expect(events).toEqual([url]);
});

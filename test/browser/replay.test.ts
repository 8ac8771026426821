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

/** This runs in the page. It lists whatever cannot be read as it stands. */
function findFaults() {
  const faults = [];
  for (const element of document.querySelectorAll("html, section"))
    if (element.scrollWidth > element.clientWidth)
      faults.push(`scrolls: ${element.querySelector("h2").textContent}`);
  for (const cell of document.querySelectorAll("section td:not(:empty)")) {
    for (const { 0: word, index } of cell.textContent.matchAll(/(?<!\S)[\w.,:/]{1,18}(?!\S)/g)) {
      const range = new Range();
      range.setStart(cell.firstChild, index);
      range.setEnd(cell.firstChild, index + word.length);
      if (range.getClientRects().length > 1) faults.push(`broken: ${word}`);
    }
    const heading = cell.closest("table").rows[0].cells[cell.cellIndex];
    const isLabelled = getComputedStyle(cell, "::before").content === `"${heading.textContent}"`;
    if (!heading.checkVisibility() && !isLabelled) faults.push(`has no heading: ${cell.textContent}`);
  }
  return faults;
}

test("a replay's tables can be read on a phone, with no word broken and nothing off the screen", async () => {
  const at = folderWith({
    "wrangler.toml": `[vars]
      POLICIES = { visitors = "1200/hour", logins = "2/hour", trial = { limit = 1, period = "1h", shadow = true } }
      RULES = [
        { name = "everything", policy = ["visitors", "trial"] },
        { name = "usual logins", path = "/wp-login.php", policy = "logins", key = ["ip", "query:user"] },
      ]`,
  });
  const stdin = `${caddyLog([
    ...times(1300, { address: "2001:db8:1234:5678::1", target: `/search/${"long".repeat(30)}` }),
    ...times(9, { address: "203.0.113.200", target: "/wp-login.php?user=pat" }),
  ])}${"no-request".repeat(10)}\n`;
  await weir(["replay", "--html", "report.html"], { cwd: at(), stdin });

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  for (const width of [320, 390, 768, 1280]) {
    const page = await browser.newPage({ viewport: { width, height: 700 } });
    await page.goto(pathToFileURL(at("report.html")).href);
    expect(await page.locator("section table").count()).toBe(5);
    expect(await page.locator(".u-legend").textContent()).toMatch(/refused107would refuse1,200allowed1,202/);
    expect(
      await page.locator("section", { hasText: "would refuse most" }).locator("td").allTextContents(),
    ).toEqual(expect.arrayContaining(["ip:2001:db8:1234:5678::/64", "trial", "1,199"]));
    expect(await page.evaluate(findFaults), `at ${width} px`).toEqual([]);
  }
});

import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser } from "../../harness/browser.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { ADMIN_TOKEN, Runtime } from "../../harness/runtime.ts";

export const SOON = { timeout: 20_000 };
export const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };
export const NARROW_PHONE = { ...PHONE, viewport: { width: 320, height: 568 } };

/** Answers with the status in `X-Status`, after the wait in `X-Wait-Ms`. */
function answerAsAsked({ headers }, response) {
  response.writeHead(Number(headers["x-status"] ?? 200), { "Content-Type": "text/html" });
  setTimeout(() => response.end("ok"), Number(headers["x-wait-ms"] ?? 0));
}

/** One origin, one runtime and one browser for all the tests of a file. `workersBefore` is given the origin's URL. */
export function useStage(workersBefore) {
  const stage = {} as { browser: Browser; origin: Origin; runtime: Runtime };
  beforeAll(async () => {
    stage.origin = await startOrigin(answerAsAsked);
    stage.runtime = await Runtime.start(...(await Promise.all(workersBefore(stage.origin.url))));
    stage.browser = await launchBrowser();
  });
  afterAll(() => Promise.all([stage.browser.close(), stage.runtime.stop(), stage.origin.stop()]));

  async function visit(address, path = "/", { worker = "weir", headers = {}, ...init } = {}) {
    const response = await fetch(stage.runtime.urlOf(worker) + path, {
      ...init,
      headers: { "CF-Connecting-IP": address, ...headers },
    });
    await response.arrayBuffer();
    return response.status;
  }

  async function open({ worker = "weir", url = "", token = ADMIN_TOKEN, ...options } = {}) {
    const context = await stage.browser.newContext(options);
    onTestFinished(() => context.close());
    const page = await context.newPage();
    const ui = drive(page);
    await page.goto(`${url || stage.runtime.urlOf(worker)}/_weir/dashboard`);
    await ui.enter("Token", token);
    return ui;
  }

  return Object.assign(stage, {
    open,
    visit,
    flood: (count, ...visited) => Promise.all(Array.from({ length: count }, () => visit(...visited))),
    call: (operation, body?) => stage.runtime.call(operation, body),
  });
}

/** What a person does with the page. */
function drive(page) {
  const faults = [];
  page.on(
    "console",
    (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()),
  );
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));

  const button = (name, within = "body") => page.locator(within).getByRole("button", { name, exact: true });
  const field = (label, within = "body") =>
    page.locator(within).getByLabel(label).and(page.locator("input, select"));
  const textOf = (selector) =>
    expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n"), SOON);
  const shows = (selector, text) => textOf(selector).toMatch(text);
  const closed = () => page.locator("dialog").waitFor({ state: "detached" });
  async function enter(label, text, within?) {
    await field(label, within).fill(text);
    await page.keyboard.press("Enter");
  }

  return {
    page,
    faults,
    button,
    field,
    enter,
    shows,
    closed,
    lacks: (selector, text) => textOf(selector).not.toMatch(text),
    async confirm(name) {
      await button(name, "dialog").click();
      await closed();
    },
    async lookUp(text, key = text) {
      await enter("Key, address or account", text);
      await textOf("#key .live > .subject").toBe(key);
    },
  };
}

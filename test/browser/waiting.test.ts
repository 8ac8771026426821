import { expect, onTestFinished, test } from "vitest";
import { passIn } from "../../src/overload/pass.ts";
import { placeOf } from "../../src/overload/places.ts";
import { holdCutoff, weirWithHeldCutoff } from "../support/held-cutoff.ts";
import { NARROW_PHONE, useStage } from "./stage.ts";

const stage = useStage((ORIGIN) => [
  weirWithHeldCutoff({
    ORIGIN,
    POLICIES: { site: "1000/day" },
    RULES: [
      { name: "checkout", path: "/checkout/*", priority: "First" },
      { path: "/history", priority: "last", policy: "site" },
    ],
    SETTINGS: { overload: true, timeout: "30s" },
  }),
]);
const NO_NEWCOMERS = placeOf("waiting", 0);

/** A visitor whose browser runs no scripts, and the requests that it has made. */
async function newVisitor(address) {
  const extraHTTPHeaders = { "CF-Connecting-IP": address };
  const context = await stage.browser.newContext({
    ...NARROW_PHONE,
    javaScriptEnabled: false,
    extraHTTPHeaders,
  });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const requests = [];
  page.on("request", (request) => requests.push(`${request.method()} ${request.postData() ?? ""}`.trim()));
  const pass = async () => passIn(`weir-pass=${(await context.cookies())[0]?.value}`);
  return { page, requests, pass };
}

test("with scripts off, a visitor keeps their place and gets in with no click, and a form is never resent", async () => {
  const { runtime } = stage;
  await holdCutoff(runtime, NO_NEWCOMERS);
  const writer = await newVisitor("192.0.2.1");
  // The form must be on the same site, or the browser would send no pass with it.
  await writer.page.goto(stage.origin.url);
  await writer.page.setContent(
    `<form method="post" action="${runtime.url}/comments"><input name="text"></form>`,
  );
  await writer.page.getByRole("textbox").fill("hello");
  const [unsent] = await Promise.all([
    writer.page.waitForResponse(/comments/),
    writer.page.keyboard.press("Enter"),
  ]);
  expect([unsent.status(), unsent.headers().refresh]).toEqual([503, undefined]);
  expect(await writer.page.getByRole("main").innerText()).toMatch(/^Your form was not sent.*reload/s);

  // A refresh could be taken for a jump within the page, when the address has a fragment.
  const url = `${runtime.url}/article?id=7`;
  const { page, requests, pass } = await newVisitor("192.0.2.2");
  expect((await page.goto(`${url}#comments`)).status()).toBe(503);
  expect(await page.getByRole("main").innerText()).toMatch(/^This site is busy.*keep your place/s);
  const first = await pass();
  await page.waitForEvent("load");
  const second = await pass();
  expect(second).toMatchObject({ rank: "waiting", sinceMs: first.sinceMs });
  expect(second.issuedAtMs).toBeGreaterThan(first.issuedAtMs);

  // There is room for those who have waited as long as this visitor, and for nobody who came later.
  await holdCutoff(runtime, placeOf("waiting", first.sinceMs + 1));
  expect(await stage.visit("192.0.2.3")).toBe(503);
  await page.getByText("ok", { exact: true }).waitFor();
  expect([page.url(), (await pass()).rank, requests.slice(0, 3)]).toEqual([
    url,
    "regular",
    ["GET", "GET", "GET"],
  ]);

  // The form's wait is over too. Reloading, as its page says to, sends what was typed.
  expect(writer.requests).toEqual(["GET", "POST text=hello"]);
  expect((await writer.page.reload()).status()).toBe(200);
  expect(writer.requests).toEqual(["GET", "POST text=hello", "POST text=hello"]);
});

test("the dashboard shows priorities, and says which rank a request has and why", async () => {
  await holdCutoff(stage.runtime, NO_NEWCOMERS);
  const { shows, lacks, enter, faults } = await stage.open();
  await shows(
    "#rules",
    /checkout\s+\/checkout\/\* goes first\s.*\/history goes last and counts against site/s,
  );
  await enter("Path or URL", "/");
  await shows(
    "#explain",
    /Turned away with 503: the origin is full\.\s+Its rank is newcomer, as it has no pass/,
  );
  await enter("Path or URL", "/checkout/pay");
  await shows("#explain", /Its rank is first, as rule "checkout" gives it that priority\./);
  await lacks("#explain", /Turned away/);
  expect(faults).toEqual([]);
});

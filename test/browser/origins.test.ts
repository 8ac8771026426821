import { expect, onTestFinished, test } from "vitest";
import { Runtime, weir } from "../../harness/runtime.ts";
import { crawl, startSmallOrigin } from "../support/crawl.ts";
import { send } from "../support/send.ts";
import { NARROW_PHONE, useStage } from "./stage.ts";

const [WIKI, SHOP] = ["wiki.example.com", "*.a-shop-with-a-very-long-name-that-must-wrap.example.com"];
const stage = useStage((url) => [weir({ ORIGIN: { [WIKI]: url, [SHOP]: url, "*": url } })]);

async function visit(count, Host, status = 200) {
  for (let done = 0; done < count; done++)
    await send(stage.runtime.url, "/", { headers: { Host, "X-Status": status } });
}

test("each origin has a row, a chart and a banner of its own, also on a phone", async () => {
  const { page, faults, field, enter, shows, lacks } = await stage.open(NARROW_PHONE);
  await visit(30, SHOP.replace("*", "www"));
  await visit(6, WIKI, 500);
  await shows(".banners", /The origin of wiki\.example\.com is failing\..*6 got a 5xx/s);
  await lacks(".banners", /shop|other hosts/);
  await shows(
    "#origin li",
    /wiki.*Answered 0\s+Errors 6 .*shop.*Answered 30\s+Errors 0 .*other hosts\s+Answered 0/s,
  );
  await shows("#origin > .legend", /Answered 30\s+Errors 6 /);
  await field("Origin to chart").selectOption(WIKI);
  await shows("#origin > .legend", /Answered 0\s+Errors 6 /);
  await enter("Path or URL", `https://${WIKI}/page`);
  await shows("#explain", /It is for the origin of wiki\.example\.com\./);
  expect([faults, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([[], 320]);
});

test("the page says which origin is full, and that the other is not", async () => {
  const ORIGIN = { [WIKI]: (await startSmallOrigin()).url, "*": stage.origin.url };
  const runtime = await Runtime.start(await weir({ ORIGIN, SETTINGS: { overload: true } }));
  onTestFinished(() => runtime.stop());
  const crawler = crawl(runtime.url, 300, { Host: WIKI });
  const { faults, shows, lacks } = await stage.open({ url: runtime.url });
  await shows("#origin li", /wiki\S+\s+Not full.*Answered [1-9]\d/s);
  crawler.gapMs = 30;
  await shows(".banners", /The origin of wiki\.example\.com is full\./);
  await shows("#origin li", /wiki\S+\s+Full\..*Turned away [1-9].*other hosts\s+Not full.*Turned away 0/s);
  await lacks(".banners", /other hosts/);
  expect(faults).toEqual([]);
}, 120_000);

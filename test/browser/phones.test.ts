import { beforeAll, expect, test } from "vitest";
import { weir } from "../../harness/runtime.ts";
import { NARROW_PHONE, useStage } from "./stage.ts";

const LONG = "partner-api-requests-per-organisation";
const ADDRESS = "2001:db8:1234:5678::1";
const KEY = "ip:2001:db8:1234:5678::/64";

const { open, flood, call } = useStage((ORIGIN) => [
  weir({
    ORIGIN,
    POLICIES: {
      visitors: "3/day",
      [LONG]: {
        limit: 1_000_000,
        period: "1d",
        burst: 20,
        shadow: true,
        plans: { enterprise: { limit: 900 } },
      },
    },
    RULES: [
      { name: "every page of the whole site, by address", policy: "visitors" },
      { policy: LONG, path: "/api/*", key: "bearer" },
    ],
    SETTINGS: { timeout: "30s" },
  }),
]);

beforeAll(async () => {
  await flood(9, ADDRESS);
  await call("set-plan", { key: KEY, plan: "enterprise", anchor: "2026-01-31" });
  await call("check", { key: KEY, policy: LONG, cost: 15 });
  await call("block", { key: KEY, policy: LONG, duration: "1d" });
  await call("ban", { address: "2001:db8:aaaa:bbbb::/64", duration: "1h" });
  await call("brake", { rate: "10000/second" });
  await call("set-policy", { policy: LONG, change: { limit: 2_000_000 } });
});

/** Runs in the page. Lists what sticks out of its panel or the screen, is squeezed, or has a value that is cut off. */
function misfits() {
  const pen = document.createElement("canvas").getContext("2d");
  const isCutOff = (field) => {
    pen.font = getComputedStyle(field).font;
    const text = field.selectedOptions?.[0].text ?? field.value;
    // Text that is long enough cannot fit any phone, and then has most of the screen.
    return pen.measureText(text).width + 40 > field.offsetWidth && field.offsetWidth < 240;
  };
  const isMisfit = (element) => {
    const { right, width } = element.getBoundingClientRect();
    const frame = element.parentElement.closest(".panel, .banner, dialog, body").getBoundingClientRect();
    if (width === 0 && !element.matches(".grows")) return false;
    if (right > frame.right + 1) return true;
    if (element.matches(".grows")) return width < 120;
    return element.matches("select, [name=limit]") && isCutOff(element);
  };
  const all = document.querySelectorAll("#page *:not(.chart *)");
  return [...all].filter(isMisfit).map((element) => element.outerHTML.slice(0, 90));
}

test.each([320, 360, 390])("at %i px every panel and dialog can be read and used", async (width) => {
  const viewport = { width, height: 480 };
  const { page, faults, button, field, enter, shows, lookUp, confirm } = await open({
    ...NARROW_PHONE,
    viewport,
  });
  await lookUp(KEY);
  await field("From address").fill(ADDRESS);
  await enter("Path or URL", "/api/orders");
  await shows("#explain", /needs bearer/);
  await button(`Change ${LONG}`).tap();
  await page.getByText("Keep it for good").tap();
  await field("Policy to chart").selectOption("visitors");
  expect(await page.evaluate(misfits)).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);

  await field("Limit", "#policies").fill("5");
  for (const opener of ["Block…", "Reset…", "Set rate…", "Set plan…", "Change for everybody…"]) {
    await button(opener).tap();
    const { x, y, ...size } = await page.locator("dialog").boundingBox();
    expect([x + size.width <= width, y + size.height <= viewport.height], opener).toEqual([true, true]);
    expect(await page.evaluate(misfits), opener).toEqual([]);
    await confirm("Cancel");
  }
  expect(faults).toEqual([]);
});

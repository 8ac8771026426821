import { expect, test } from "vitest";
import { useControlledClock } from "../support/clock.ts";
import { ADDRESS, createSite } from "./site.ts";

useControlledClock();

async function spentSite(secondKey) {
  const site = createSite({
    policies: { quick: { limit: 1, period: "5s" }, daily: { limit: 1, period: "1d" } },
    rules: [{ policy: "quick" }, { policy: "daily", key: secondKey }],
  });
  const open = async (user) =>
    (await site.send("/", { headers: { Accept: "text/html", "X-User": user } })).text();
  const { matches } = await site.call("explain", { url: "/", ip: ADDRESS, headers: { "X-User": "pat" } });
  for (const { policy, key } of matches) await site.call("check", { policy, key });
  site.calls.length = 0;
  return { site, open };
}

test("a page gives the longer of two waits, and a flood of pages still spares the later keys", async () => {
  const { site, open } = await spentSite("header:x-user");
  for (const _ of [1, 2]) expect(await open("pat")).toContain("try again in 24 hours");
  for (const user of ["a", "b", "c"]) expect(await open(user)).toContain("wait at least 5 seconds");
  expect(site.calls).toHaveLength(2);
});

test("a look at a key that has room spends nothing", async () => {
  const { site, open } = await spentSite("header:x-user");
  expect(await open("sam")).toContain("try again in 5 seconds");
  expect(await site.remaining("daily", site.calls[1].key)).toBe(1);
});

test("a key that everybody shares is not looked at", async () => {
  const { site, open } = await spentSite("global");
  expect(await open("pat")).toContain("wait at least 5 seconds");
  expect(site.calls).toHaveLength(1);
});

import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createLimiter } from "../../src/limiter/create-limiter.ts";
import { createSite, perHour } from "./site.ts";

/** Real objects under names of their own, with a note of where each stub asked for its object to be. */
function watched(namespace, stubs, prefix = crypto.randomUUID(), jurisdiction?) {
  return {
    jurisdiction: (name) => watched(namespace, stubs, prefix, name),
    getByName(name, options) {
      stubs.add([name, jurisdiction, options?.locationHint].filter(Boolean).join(" "));
      return namespace.getByName(prefix + name, options);
    },
  };
}

function siteWith(settings, rules) {
  const stubs = new Set();
  const site = createSite({ policies: { site: perHour(100), all: "100/hour" }, rules, settings });
  Object.assign(site.bindings, { KEYS: watched(env.KEYS, stubs), MONITOR: watched(env.MONITOR, stubs) });
  return { ...site, places: () => [...stubs].map((stub) => stub.replace(/:\d+ /, ":N ")).sort() };
}

test("the hint places the monitor, the brake and a global key's shards, but not a visitor", async () => {
  const rules = [{ policy: "site" }, { policy: "all", key: "global", shards: 2 }];
  const site = siteWith({ locationHint: "WEUR", jurisdiction: "eu" }, rules);
  await site.call("brake", { rate: { limit: 1000, period: "1s" }, duration: "1m" });
  expect(await site.status()).toBe(200);
  await expect
    .poll(site.places, { timeout: 10_000 })
    .toEqual(["global:N eu weur", "ip:192.0.2.7 eu", "monitor eu weur", "weir:brake:N eu weur"]);
});

test.each([
  ["check", { policy: "all" }],
  ["peek", { policy: "all" }],
  ["inspect", {}],
  ["block", { duration: "1m" }],
])("%s carries the hint, as it may be the first to call the object", async (operation, body) => {
  const site = siteWith({ locationHint: "apac-ne", monitor: false }, { policy: "site" });
  await site.call(operation, { ...body, key: "global" });
  expect(site.places().filter((place) => place.startsWith("global"))).toEqual(["global apac-ne"]);
});

test("without the setting nothing has a hint", async () => {
  const site = siteWith({}, { policy: "all", key: "global" });
  await site.send();
  await site.call("stats", {});
  expect(site.places()).toEqual(["global", "monitor"]);
});

test("an embedded limiter uses its own hint, and only for keys that count everybody", async () => {
  const stubs = new Set();
  const namespace = watched(env.KEYS, stubs);
  const others = ["globally", "global:eu", "global|ip:192.0.2.7", "user:global", "monitor"];
  await createLimiter(namespace).inspect({ key: "global" });
  for (const key of ["global", "weir:brake", ...others])
    await createLimiter(namespace, { locationHint: "oc" }).inspect({ key });
  expect([...stubs]).toEqual(["global", "global oc", "weir:brake oc", ...others]);
});

import { env } from "cloudflare:workers";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient, createGuard } from "../../src/client/index.ts";
import { decodeCommands } from "../../src/engine/wire.ts";
import { newSite, until } from "../monitor/support.ts";
import { createSite, perHour } from "./site.ts";

const policies = {
  logins: perHour(5, { blockFor: "1h" }),
  quota: { algorithm: "fixed-window", limit: 100, period: "month" },
  slots: { algorithm: "concurrency", limit: 1 },
};

/** A site whose objects are reached through `intercept(run, op)`. */
function siteWith(intercept, rules = []) {
  const site = createSite({ policies, rules });
  const { getByName } = site.bindings.KEYS;
  site.bindings.KEYS.getByName = (key) => ({
    run: (json) => intercept(() => getByName(key).run(json), decodeCommands(json)[0].op),
  });
  return site;
}

/** A client over HTTP whose hanging up the Worker does not notice. The objects answer only once it has. */
function hastyCaller() {
  const gaveUp = Promise.withResolvers();
  const site = siteWith((run) => gaveUp.promise.then(run));
  const answers = [];
  const fetched = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation((url, { method, headers, body, signal }) => {
      answers.push(site.send(url, { method, headers, body }));
      return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    });
  onTestFinished(() => fetched.mockRestore());
  async function usedAfterwards(policy) {
    await scheduler.wait(30);
    gaveUp.resolve();
    await Promise.all(answers);
    return (await site.call("peek", { policy, key: "ada" })).used;
  }
  return {
    transport: { url: "https://example.com", token: env.ADMIN_TOKEN, timeout: "10ms" },
    usedAfterwards,
  };
}

test.each(Object.keys(policies))(
  "a check of %s that its caller has given up spends nothing",
  async (policy) => {
    const { transport, usedAfterwards } = hastyCaller();
    await expect(createClient(transport).check({ policy, key: "ada" })).rejects.toMatchObject({
      status: 503,
    });
    expect(await usedAfterwards(policy)).toBe(0);
  },
);

test("five logins that a guard has given up spend nothing", async () => {
  const { transport, usedAfterwards } = hastyCaller();
  const guard = createGuard({
    transport,
    key: "ada",
    checks: [{ policy: "logins" }, { policy: "quota", key: "org" }],
  });
  for (let login = 0; login < 5; login++)
    await expect(guard(new Request("https://example.com/"))).rejects.toMatchObject({ status: 503 });
  expect(await usedAfterwards("logins")).toBe(0);
});

function failingReleases(count) {
  let left = count;
  return (run, op) => (op === "endSlot" && left-- > 0 ? Promise.reject(new Error("down")) : run());
}

test("the API's release tries again when the object fails once", async () => {
  const site = siteWith(failingReleases(1));
  const slot = { policy: "slots", key: "ada" };
  const { id } = await site.call("check", slot);
  expect(await site.call("release", { ...slot, id })).toEqual({ released: true, remaining: 1 });
});

test("the proxy's release tries again: at once, and then after the response", async () => {
  const once = siteWith(failingReleases(1), { policy: "slots" });
  await (await once.send()).text();
  expect(await once.remaining("slots", "ip:192.0.2.7")).toBe(1);

  const twice = siteWith(failingReleases(2), { policy: "slots" });
  await (await twice.send()).text();
  await until(() => twice.remaining("slots", "ip:192.0.2.7"));
});

test.each([
  [504, 1],
  [524, 0],
])("after the status %i from upstream, %i slot is free", async (status, free) => {
  const site = createSite({ policies, rules: { policy: "slots" } });
  await (await site.send("/", { headers: { "X-Status": status } })).text();
  expect(await site.remaining("slots", "ip:192.0.2.7")).toBe(free);
});

test("a call to the origin counts only once its upload has ended", async () => {
  const front = newSite({
    origin: { fetch: async (_url, { body }) => new Response(await new Response(body).text()) },
  }).front();
  const { readable, writable } = new TransformStream();
  const response = front.send("/", { method: "POST", body: readable });
  await until(async () => (await front.call("stats")).totals.allowed === 1);
  expect((await front.call("stats")).origin.requests).toBe(0);
  await writable.close();
  expect((await response).status).toBe(200);
});

import { expect, test, vi } from "vitest";
import { decodeCommands } from "../../src/engine/wire.ts";
import { useControlledClock } from "../support/clock.ts";
import { ADDRESS, createSite, perHour } from "./site.ts";

const clock = useControlledClock();
const KEY = `ip:${ADDRESS}`;
const RULE = { policy: "tokens", cost: 500, settle: "header:x-tokens-used" };
const PATIENT = { timeout: 20_000 };

/** The origin answers with the status and the headers that the request names in its query. */
function echo({ url }) {
  const { status = 200, ...headers } = Object.fromEntries(new URL(url).searchParams);
  return new Response("ok", { status: Number(status), headers });
}

function setUp({ rules = RULE, policy = {}, answer = echo } = {}) {
  const policies = {
    tokens: { algorithm: "fixed-window", limit: 1000, period: "1h", ...policy },
    streams: { algorithm: "concurrency", limit: 2 },
    pages: perHour(100),
  };
  const site = createSite({ policies, rules, answer });
  const used = async (policy = "tokens", key = KEY) =>
    (await site.call("peek", { policy, key, cost: 0 })).used;
  /** `intercept(send, ops)` stands between the Worker and its objects. */
  function between(intercept) {
    const { getByName } = site.bindings.KEYS;
    site.bindings.KEYS.getByName = (key) => ({
      run: (json) =>
        intercept(
          () => getByName(key).run(json),
          decodeCommands(json).map(({ op }) => op),
        ),
    });
  }
  const untilUsed = (want, ...bucket) => expect.poll(() => used(...bucket), PATIENT).toBe(want);
  return { ...site, used, untilUsed, between, ops: () => site.calls.flatMap(({ ops }) => ops) };
}

test.each([320, 0, 4000])("a true cost of %i replaces the estimate, even into debt", async (cost) => {
  const { send, untilUsed, ops } = setUp();
  const { headers } = await send(`/?X-Tokens-Used=${cost}`);
  expect([headers.get("RateLimit"), ops()]).toEqual([expect.stringMatching(/;a=500;/), ["check", "settle"]]);
  await untilUsed(cost);
});

test.each([undefined, "500", "", "-1", "1.5", "1e3", "many", "5, 7", "1000000000001"])(
  "with the header %j the estimate stands, at no further call",
  async (value) => {
    const { status, used, ops } = setUp();
    expect(await status(value === undefined ? "/" : `/?x-tokens-used=${value}`)).toBe(200);
    expect([ops(), await used()]).toEqual([["check"], 500]);
  },
);

test("the response does not wait for the settle", async () => {
  const { between, status, untilUsed } = setUp();
  const gate = Promise.withResolvers();
  between((send, ops) => (ops.includes("settle") ? gate.promise.then(send) : send()));
  expect(await status("/?x-tokens-used=7")).toBe(200);
  gate.resolve();
  await untilUsed(7);
});

test.each([
  ["never arrives", () => Promise.reject(new Error("down"))],
  ["loses its answer", (send) => send().then(() => Promise.reject(new Error("lost")))],
])("a settle that %s counts once", async (_, fail) => {
  const { between, status, used } = setUp();
  const failOnce = vi.fn((send) => send()).mockImplementationOnce(fail);
  between((send, ops) => (ops.includes("settle") ? failOnce(send) : send()));
  await status("/?x-tokens-used=800");
  await expect.poll(() => used().then(() => failOnce.mock.calls.length), PATIENT).toBe(2);
  expect(await used()).toBe(800);
});

test.each(["local", "allow"])(
  "what onError %s grants is counted at its true cost afterwards",
  async (onError) => {
    const { between, status, untilUsed } = setUp({ policy: { onError } });
    let isDown = true;
    between((send) => (isDown ? Promise.reject(new Error("down")) : send()));
    expect([await status("/?x-tokens-used=100"), await status("/?x-tokens-used=30")]).toEqual([200, 200]);
    isDown = false;
    await untilUsed(130);
  },
);

test("a settle belongs to the window of its check", async () => {
  const answer = (request) => {
    clock.set(3_600_000);
    return echo(request);
  };
  const { status, used, ops } = setUp({ answer });
  await status("/?x-tokens-used=900");
  expect([ops(), await used()]).toEqual([["check", "settle"], 0]);
});

test.each([
  ["/?x-tokens-used=40", 40],
  ["/", 500],
  ["/?status=500&x-tokens-used=40", 0],
])("under countStatus, %s costs %i", async (target, want) => {
  const { status, untilUsed } = setUp({ rules: { ...RULE, countStatus: "2xx" }, policy: { blockFor: "1h" } });
  await status(target);
  await untilUsed(want);
});

test.each([
  [{ cost: 50 }, "x-tokens-used=20", 50],
  [{ cost: 50 }, "x-tokens-used=70", 70],
  [{ settle: "header:x-other" }, "x-tokens-used=70&x-other=90", 90],
  [{ cost: 800, countStatus: 401 }, "x-tokens-used=70", 70],
  [{ cost: 800, countStatus: 401 }, "", 500],
])("beside the rule %j on its bucket, an answer with %j costs %i", async (other, query, want) => {
  const { status, untilUsed } = setUp({ rules: [RULE, { policy: "tokens", ...other }] });
  await status(`/?${query}`);
  await untilUsed(want);
});

test("only the rule's own permits are settled, and not its slot or another rule's", async () => {
  const rules = [{ ...RULE, policy: ["streams", "tokens"] }, { policy: "pages" }];
  const { send, used, untilUsed, call } = setUp({ rules });
  const response = await send("/?x-tokens-used=70");
  await untilUsed(70);
  expect([await response.text(), await used("streams"), await used("pages")]).toEqual(["ok", 0, 1]);
  const { matches } = await call("explain", { url: "/", ip: ADDRESS });
  expect(matches.map(({ settle }) => settle)).toEqual([undefined, RULE.settle, undefined]);
  expect((await call("get-config", {})).rules).toEqual(rules);
});

test("a shadow policy is settled for what it would have granted", async () => {
  const { statuses, status, untilUsed, used, ops } = setUp({ policy: { shadow: true } });
  await status("/?x-tokens-used=900");
  await untilUsed(900);
  expect(await statuses(2, "/?x-tokens-used=10")).toEqual([200, 200]);
  expect([ops().filter((op) => op === "settle").length, await used()]).toEqual([1, 900]);
});

test.each([{ lease: "10s" }, { overdraft: 1000 }])(
  "under %j each estimate asks the object",
  async (policy) => {
    const { statuses, untilUsed, ops } = setUp({ policy: { ...policy, limit: 100_000 } });
    await statuses(5, "/?x-tokens-used=10");
    expect(ops().filter((op) => op === "check")).toHaveLength(5);
    await untilUsed(50);
  },
);

test("a request that waited for its permits is settled", async () => {
  const policy = { algorithm: "token-bucket", period: "100ms" };
  const { status, call, untilUsed } = setUp({ rules: { ...RULE, maxWait: "1s" }, policy });
  await call("check", { policy: "tokens", key: KEY, cost: 1000 });
  expect(await status("/?x-tokens-used=700")).toBe(200);
  clock.set(50);
  await untilUsed(700 + 500);
});

test("a flood on a spent key is refused from the isolate's memory", async () => {
  const { statuses, ops } = setUp();
  expect(await statuses(6)).toEqual([200, 200, 429, 429, 429, 429]);
  expect(ops()).toHaveLength(3);
});

import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { textOf } from "../../src/proxy/answer-text.ts";
import { useControlledClock } from "../support/clock.ts";
import { createSite, perHour } from "./site.ts";

useControlledClock();
const FORM = "application/x-www-form-urlencoded";
const post = (body, type = FORM) => ({ method: "POST", body, headers: { "Content-Type": type } });
const isCounted = async (site) => (await site.remaining("site", "ip:192.0.2.7")) < 2;

/** Whether a condition holds. Either way, the body must reach the origin whole. */
async function holds(when, init, target = "/") {
  const answer = async (request) => new Response(await request.arrayBuffer());
  const site = createSite({ rules: { policy: "site", when }, settings: { maxBody: 300 }, answer });
  // The runtime can pipe on the copy of a body that came over a socket or from a stream, but not of one made from text.
  const body = init && ReadableStream.from([new TextEncoder().encode(init.body)]);
  expect(await (await site.send(target, { ...init, body })).text()).toBe(init?.body ?? "");
  return isCounted(site);
}

describe("a condition on the body", () => {
  test.each([
    ["a form with the field", post("a=1&u=pat"), true],
    ["another spelling of it", post("%20U=pat"), true],
    ["JSON with it", post('{"u":"pat"}', "application/json"), true],
    ["a form without it", post("user=pat"), false],
    ["no body", undefined, false],
    ["an upload", post("\x01".repeat(400), "image/png"), false],
    ["a form that is too large to read", post(`a=${"1".repeat(400)}`), true],
    ["a malformed one", post("--x", "multipart/form-data; boundary=x"), true],
    ["an object in its place", post('{"u":{}}', "application/json"), true],
  ])("%s", async (_, init, want) => expect(await holds({ body: { u: true } }, init)).toBe(want));

  test("goes with the condition's other fields, and with other conditions", async () => {
    const when = [{ body: { do: "log*" }, query: { a: true } }, { query: { b: true } }];
    const cases = [
      ["do=login", "/?a=1"],
      ["do=edit", "/?a=1"],
      ["do=login", "/"],
      ["do=edit", "/?a=1&b=1"],
    ];
    const results = await Promise.all(cases.map(([body, target]) => holds(when, post(body), target)));
    expect(results).toEqual([true, false, false, true]);
  });

  test("an address that is refused under it may still post other forms", async () => {
    const policies = { site: perHour(1, { blockFor: "1h" }) };
    const site = createSite({ policies, rules: { policy: "site", when: { body: { u: true } } } });
    expect(await site.statuses(3, "/", post("u=pat"))).toEqual([200, 429, 429]);
    expect(await site.status("/", post("text=Hello"))).toBe(200);
  });

  test.each([
    [{ policy: "site", unless: { body: { u: true } } }, "unless"],
    [{ action: "allow", when: { body: { u: true } } }, "when"],
    [{ action: "deny", when: { body: { u: true } } }, "when"],
    [{ priority: "last", when: { body: { u: true } } }, "when"],
  ])("cannot exempt, deny or rank: %j", (RULES, field) =>
    expect(() => parseConfig({ POLICIES: { site: "1/s" }, RULES })).toThrow(`${field}: "body" goes only in`),
  );
});

describe("an answer's body", () => {
  const [failure, success] = [
    { countResponse: { body: "*fault*" } },
    { exceptResponse: { body: "*welcome*" } },
  ];
  const bytesOf = async (body) => [...new Uint8Array(await new Response(body).arrayBuffer())];

  test.each([
    ["a failure", "A Fault.", true],
    ["a success", "Welcome!", false],
    ["too large to read", `welcome${"!".repeat(400)}`, true],
    ["still compressed", Uint8Array.of(0x28, 0xb5, 0x2f, 0xfd), true],
  ])("that is %s is judged alike by both fields, and reaches the visitor whole", async (_, body, want) => {
    for (const rule of [failure, success]) {
      const answer = () => new Response(body);
      const site = createSite({ rules: { policy: "site", ...rule }, answer, settings: { maxBody: 300 } });
      const response = await site.send("/", { headers: { "Accept-Encoding": "zstd" } });
      expect([await isCounted(site), await bytesOf(response.body)]).toEqual([want, await bytesOf(body)]);
      expect(site.reached[0].headers.get("Accept-Encoding")).toBe("identity");
    }
  });

  test.each([
    [401, "Welcome!", true],
    [200, "fault", true],
    [200, "Welcome!", false],
    [503, "fault", false],
  ])("beside countStatus = 401, %i with %j counts: %s", async (status, body, want) => {
    const answer = () => new Response(body, { status });
    const site = createSite({ rules: { policy: "site", countStatus: 401, ...failure }, answer });
    await site.send();
    expect(await isCounted(site)).toBe(want);
  });

  test("is passed on under a slot too", async () => {
    const policies = { site: perHour(2), slots: { algorithm: "concurrency", limit: 1 } };
    const answer = () => new Response("Welcome!");
    const site = createSite({ policies, rules: { policy: ["site", "slots"], ...success }, answer });
    expect([await (await site.send()).text(), await isCounted(site)]).toEqual(["Welcome!", false]);
  });
});

test("an answer that stalls is given up on, and its visitor can still read it", async () => {
  const { readable, writable } = new TransformStream();
  const response = new Response(readable);
  let passDeadline = () => {};
  const clock = {
    after(_durationMs, action) {
      passDeadline = action;
      return () => {};
    },
  };
  const reading = textOf(response, 100, clock);
  passDeadline();
  expect(await reading).toBeUndefined();
  void new Response("late").body.pipeTo(writable);
  expect(await response.text()).toBe("late");
});

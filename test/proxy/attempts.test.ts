import { describe, expect, onTestFinished, test, vi } from "vitest";
import { useControlledClock } from "../support/clock.ts";
import { createSite, perHour } from "./site.ts";

useControlledClock();
const policies = { site: perHour(5, { blockFor: "1h" }) };

async function isCounted(rule, answer, settings?) {
  const site = createSite({ policies, rules: { policy: "site", ...rule }, answer, settings });
  await site.send();
  return (await site.remaining("site", "ip:192.0.2.7")) === 4;
}
const answering =
  (status, ...headers) =>
  () =>
    new Response(null, { status, headers });

describe("exceptResponse", () => {
  const toStart = { status: "3xx", header: { Location: "*/start*" } };
  const withSession = { header: { "set-cookie": "session=*", "x-error": false } };

  test.each([
    [toStart, answering(302, ["Location", "https://a.example/start?x"]), false],
    [toStart, answering(302, ["Location", "/login?failed"]), true],
    [toStart, answering(302), true],
    [toStart, answering(200, ["Location", "/start"]), true],
    [withSession, answering(200, ["Set-Cookie", "csrf=1"], ["Set-Cookie", "session=2"]), false],
    [withSession, answering(200, ["Set-Cookie", "next=a, session=2"]), true],
    [withSession, answering(200, ["Set-Cookie", "session=2"], ["X-Error", "1"]), true],
    [[toStart, { status: [201, 204] }], answering(204), false],
  ])("%j, case %#", async (exceptResponse, answer, want) => {
    expect(await isCounted({ exceptResponse }, answer)).toBe(want);
  });

  test("with countStatus, an attempt counts only if both say so", async () => {
    const rule = { countStatus: 302, exceptResponse: toStart };
    const answers = [answering(302), answering(302, ["Location", "/start"]), answering(200)];
    expect(await Promise.all(answers.map((answer) => isCounted(rule, answer)))).toEqual([true, false, false]);
  });
});

describe("an attempt that the origin never judged", () => {
  const exceptResponse = { status: 302 };

  test.each([
    ["is unreachable", () => Promise.reject(new Error("down"))],
    ["never answers", () => Promise.withResolvers().promise],
    ...[502, 503, 504, 520, 522, 530].map((status) => [`answers ${status}`, answering(status)]),
  ])("as it %s, is given back unless countStatus names that", async (_how, answer) => {
    const rules = [{ exceptResponse }, { countStatus: 401 }, { countStatus: "5xx" }, {}];
    const counted = rules.map((rule) => isCounted(rule, answer, { originTimeout: "20ms" }));
    expect(await Promise.all(counted)).toEqual([false, false, true, true]);
  });

  test.each([500, 501, 505, 519, 531])("is not one that it answers %i", async (status) => {
    expect(await isCounted({ exceptResponse }, answering(status))).toBe(true);
  });

  test("leads to no block, so the user logs in once the origin is back", async () => {
    let isDown = true;
    const answer = () => (isDown ? Promise.reject(new Error("down")) : answering(302)());
    const site = createSite({ policies, rules: { policy: "site", exceptResponse }, answer });
    expect(new Set(await site.statuses(7))).toEqual(new Set([502]));
    isDown = false;
    expect(await site.status()).toBe(302);
  });
});

test("a sixth attempt waits for the five at the origin, but not for ever, and starts no block", async () => {
  const judged = Promise.withResolvers();
  const answer = () => judged.promise.then(answering(200));
  const site = createSite({ policies, rules: { policy: "site", countStatus: 401 }, answer });
  const five = Array.from({ length: 5 }, () => site.status());
  while (site.reached.length < 5) await scheduler.wait(5);

  // The pauses between its questions are cut short, and added up.
  let pausedMs = 0;
  const setRealTimeout = setTimeout;
  const timers = vi.spyOn(globalThis, "setTimeout").mockImplementation((wake, ms) => {
    if (ms < 1000) pausedMs += ms;
    return setRealTimeout(wake, ms < 1000 ? 0 : ms);
  });
  onTestFinished(() => timers.mockRestore());
  expect([await site.status(), site.reached.length]).toEqual([429, 5]);
  expect(Math.floor(pausedMs / 1000)).toBe(10);

  judged.resolve();
  expect([...(await Promise.all(five)), await site.status()]).toEqual(Array(6).fill(200));
});

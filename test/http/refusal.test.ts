import { expect, test } from "vitest";
import { readPageTemplate } from "../../src/config/page-template.ts";
import { failure, originBusy, refusal } from "../../src/http/refusal.ts";
import { join } from "../../src/limiter/decision.ts";
import { granted, refused } from "./decisions.ts";

const answer = (accept, ...decisions) =>
  refusal(new Request("https://example.com/", { headers: { Accept: accept } }), join(decisions));

test("a refusal is a problem that no cache may keep", async () => {
  const response = answer("*/*", granted({ policy: "roomy" }), refused());
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "application/problem+json",
    "cache-control": "no-store",
    "retry-after": "2",
  });
  expect(await response.json()).toEqual({
    type: "https://iana.org/assignments/http-problem-types#quota-exceeded",
    title: "Too Many Requests",
    status: 429,
    detail: "Over the limit of api. Try again in 2 s.",
    "violated-policies": ["api"],
    error: { message: "Over the limit of api. Try again in 2 s.", code: "limited" },
  });
});

test.each([
  [60_000, null],
  [60_001, "false"],
  [null, "false"],
])("after a wait of %s ms, X-Should-Retry is %s", (retryAfterMs, want) => {
  expect(answer("*/*", refused({ retryAfterMs })).headers.get("X-Should-Retry")).toBe(want);
});

test("a page of one's own has its placeholders filled in once, as text", () => {
  const page = readPageTemplate("<p title='{{message}}'>{{ Status }} {{retry_after}}");
  expect(page({ status: 429, message: "<b>'$& {{status}}", retryAfterSeconds: 7 })).toBe(
    "<p title='&lt;b&gt;&#39;$&amp; {{status}}'>429 7",
  );
});

test.each([
  [["unavailable"], 503],
  [["unavailable", "limited"], 429],
  [["blocked"], 429],
  [["overloaded"], 429],
])("%j gives %i", (reasons, status) => {
  expect(answer("*/*", ...reasons.map((reason) => refused({ reason }))).status).toBe(status);
});

test.each([
  [1, "in 1 second."],
  [119_000, "in 119 seconds."],
  [121_000, "in 3 minutes."],
  [7_200_000, "in 2 hours."],
  [40 * 86_400_000, "in 40 days."],
  [null, "contact the site’s owner."],
])("a navigation that must wait %s ms is told %j", async (retryAfterMs, words) => {
  const response = answer("text/html,*/*;q=0.8", refused({ retryAfterMs }));
  expect([response.status, response.headers.get("Content-Type")]).toEqual([429, "text/html; charset=utf-8"]);
  expect(await response.text()).toContain(words);
});

test.each([
  [400, "could not be read"],
  [403, "Access denied"],
  [502, "unavailable"],
])("a failure of %i is a page for a browser, and a problem for a program", async (status, words) => {
  const answerTo = (Accept) =>
    failure(new Request("https://site.test", { headers: { Accept } }), status, "<cause>");
  const page = await answerTo("text/html").text();
  expect([page.includes(words), page.includes("<cause>"), answerTo("text/html").status]).toEqual([
    true,
    false,
    status,
  ]);
  expect(await answerTo("*/*").json()).toMatchObject({ status, detail: "<cause>" });
});

test.each([
  [["global"], "This site is busy"],
  [["global:3"], "This site is busy"],
  [["global", "ip:192.0.2.7"], "more requests from you"],
  [["global|ip:192.0.2.7"], "more requests from you"],
])("the page for a refusal by %j says %j", async (keys, words) => {
  const response = answer("text/html", granted(), ...keys.map((key) => refused({ key })));
  expect([response.status, await response.text()]).toEqual([429, expect.stringContaining(words)]);
});

const busyFor = (method, Accept, settings = {}, url = "https://site.test") =>
  originBusy(new Request(url, { method, headers: { Accept } }), 6.2, settings);

test("a program is told that the origin is busy, and when to try again", async () => {
  const response = busyFor("GET", "*/*");
  expect([response.status, Object.fromEntries(response.headers)]).toEqual([
    503,
    { "content-type": "application/problem+json", "cache-control": "no-store", "retry-after": "7" },
  ]);
  expect((await response.json()).error).toEqual({
    code: "origin-busy",
    message: "This site is busy. Try again in 7 s.",
  });
});

test.each([
  ["GET", "7; url=/./", /^<p>7 .*keep your place/],
  ["POST", null, /^<p> .*your form was not sent/],
])(
  "while the origin is busy, a site's own page for a %s has the Refresh %j",
  async (method, refresh, page) => {
    const refusalPage = readPageTemplate("<p>{{retryAfter}} {{message}}");
    const response = busyFor(method, "text/html", { refusalPage });
    expect([response.headers.get("Refresh"), response.headers.get("Retry-After")]).toEqual([refresh, "7"]);
    expect(await response.text()).toMatch(page);
  },
);

test.each(["/a?b=1;url=//evil.test", "//evil.test/a", "/\\evil.test", "/caf%C3%A9'"])(
  "the page for %s reloads that URL and no other",
  (target) => {
    const { href } = new URL(`https://site.test${target}`);
    const refresh = busyFor("GET", "text/html", {}, href).headers.get("Refresh");
    expect(new URL(refresh.replace("7; url=", ""), href).href).toBe(href);
  },
);

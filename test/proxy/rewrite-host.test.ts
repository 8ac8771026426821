import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createSite } from "./site.ts";

const PUBLIC = "https://www.example.com";
const ORIGIN = "http://app.internal.example.com:3000";

/** What the origin is sent, and what the visitor gets, when the origin answers with these headers. */
async function exchange({ base = "/app", rewriteHost = true, sent = {}, answered = [], rules = [] }) {
  const fetched = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation(async () => new Response(null, { status: 302, headers: answered }));
  onTestFinished(() => fetched.mockRestore());
  const site = createSite({ origin: ORIGIN + base, rules, settings: { rewriteHost } });
  const { headers } = await site.send(`${PUBLIC}/a/b`, { method: "POST", headers: sent });
  return { atOrigin: Object.fromEntries(fetched.mock.lastCall[1].headers), atClient: headers };
}

describe("towards the origin", () => {
  test("the site's own forms come from the origin's URL, and nothing says otherwise", async () => {
    const sent = { Origin: PUBLIC, Referer: `${PUBLIC}/login?a=1`, Destination: `${PUBLIC}/b.txt` };
    const { atOrigin } = await exchange({ sent });
    expect(atOrigin).toMatchObject({
      origin: ORIGIN,
      referer: `${ORIGIN}/app/login?a=1`,
      destination: `${ORIGIN}/app/b.txt`,
      "x-forwarded-proto": "http",
    });
    expect(atOrigin).not.toHaveProperty("x-forwarded-host");
  });

  test.each([
    "null",
    "https://evil.example",
    "http://www.example.com",
    "https://www.example.com:8443",
    "https://www.example.com.evil.example",
    "https://www.example.com@evil.example",
    "https://blog.example.com",
  ])("%s stays another site", async (Origin) => {
    const { atOrigin } = await exchange({ sent: { Origin, Referer: `${Origin}/${PUBLIC}/` } });
    expect(atOrigin).toMatchObject({ origin: Origin, referer: `${Origin}/${PUBLIC}/` });
  });
});

test.each([
  ["/app/docs/?a=1#b", "/docs/?a=1#b"],
  ["/app", "/"],
  [`${ORIGIN}/app/docs`, `${PUBLIC}/docs`],
  ["HTTPS://App.Internal.example.com:3000/app?a", `${PUBLIC}/?a`],
  ["//app.internal.example.com:3000/app/docs", `${PUBLIC}/docs`],
  ["/app//evil.example", `${PUBLIC}//evil.example`],
  ["/app/\\evil.example", `${PUBLIC}//evil.example`],
  ...[
    "docs/",
    "../app/x",
    "?a",
    "/apple",
    `${ORIGIN}/other`,
    "https://sso.example/app/x",
    "myapp:done",
    "http://[",
  ].map((location) => [location, location]),
])("the Location %s becomes %s", async (location, want) => {
  const { atClient } = await exchange({ answered: [["Location", location]] });
  expect(atClient.get("Location")).toBe(want);
});

test.each([
  ["Link", '<HERE/items?page=2>; rel="next",<HERE/items?ids=1,2>; rel=last, <https://cdn.example/app/a.css>'],
  ["Refresh", "0; url=HERE/done?a=1"],
  ["Refresh", "5;URL='HERE/done'"],
  ["Refresh", "5, HERE/done"],
  ["Refresh", "5"],
  ["HX-Redirect", "HERE/done"],
  ["X-Inertia-Location", "HERE/done"],
  ["WWW-Authenticate", `Digest realm="${ORIGIN}/app/", Bearer realm="HERE/v2/token",service="registry"`],
])("%s: %s leads through Weir", async (name, value) => {
  const { atClient } = await exchange({ answered: [[name, value.replaceAll("HERE", `${ORIGIN}/app`)]] });
  expect(atClient.get(name)).toBe(value.replaceAll("HERE", PUBLIC));
});

test("with no base path, only the host changes", async () => {
  const answered = {
    Location: `${ORIGIN}/app/x`,
    "Content-Location": "/app/../y",
    "Set-Cookie": "a=1; Path=/app",
  };
  expect(Object.fromEntries((await exchange({ base: "", answered })).atClient)).toEqual({
    location: `${PUBLIC}/app/x`,
    "content-location": "/app/../y",
    "set-cookie": "a=1; Path=/app",
  });
});

test("cookies move to the public host and path", async () => {
  const cookies = [
    ["a=1; Domain=app.internal.example.com; Path=/app; HttpOnly", "a=1; Path=/; HttpOnly"],
    ["b=2;domain=.Internal.example.com;path=/app/docs/", "b=2;path=/docs/"],
    ["c=3; Domain=example.com; Path=/", "c=3; Domain=example.com; Path=/"],
    ["path=/app; Domain=other.example; Path=/apple", "path=/app; Domain=other.example; Path=/apple"],
  ];
  const { atClient } = await exchange({ answered: cookies.map(([cookie]) => ["Set-Cookie", cookie]) });
  expect(atClient.getSetCookie()).toEqual(cookies.map(([, want]) => want));
});

test("without it nothing is translated, and the origin is told the public name", async () => {
  const location = `${ORIGIN}/app/docs`;
  const { atOrigin, atClient } = await exchange({
    rewriteHost: false,
    sent: { Origin: PUBLIC },
    answered: { location },
  });
  expect([atOrigin, atClient.get("Location")]).toMatchObject([
    { origin: PUBLIC, "x-forwarded-host": "www.example.com", "x-forwarded-proto": "https" },
    location,
  ]);
});

test.each([
  ["/dashboard*", "a=2"],
  ["/app/dashboard*", "a=2"],
  [`${PUBLIC}/dashboard`, "a=2"],
  ["/login*", "a=1"],
])("a success may be described as %s, from either side", async (location, left) => {
  const rules = { policy: "site", exceptResponse: { header: { location } } };
  const { atClient } = await exchange({ rules, answered: { Location: `${ORIGIN}/app/dashboard` } });
  expect(atClient.get("RateLimit")).toContain(left);
});

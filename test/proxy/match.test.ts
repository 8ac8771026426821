import { describe, expect, test } from "vitest";
import { outcomeOf } from "./site.ts";

const COUNTED = "ip:192.0.2.7";

describe("path", () => {
  test.each([
    ["/login", "/login%20"],
    ["/login", "/x/..%2flogin"],
    ["/login", "/login;%2f..%2fx"],
    ["/login", "/x;%2f..%2flogin"],
    ["/login", "/login/..;%2f.."],
    ["/api/*", "/API/x/..%2f..%2f"],
    ["/files/:name", "/files/a%2fb/"],
    ["/files/:name", "/Files/;a"],
    ["/files/*/raw", "/files//raw"],
    ["/café", "/CAF%C3%89"],
    [["/a", "/b"], "/b"],
  ])("%s counts %s", async (path, target) => {
    expect(await outcomeOf({ path }, target)).toBe(COUNTED);
  });

  test.each(["/", "/logins", "/login/help", "/x/login", "/x?/login"])("/login skips %s", async (target) => {
    expect(await outcomeOf({ path: "/login" }, target)).toBe("skipped");
  });
});

describe("a path that names a script", () => {
  test.each([
    [{ path: "/wp-login.php" }, "/wp-login.php/x"],
    [{ path: "/wp-login.php" }, "//WP-Login.PHP%2fx/a.php/b.css"],
    [{ path: "*/wp-login.php" }, "/example.pl/wp-login.php/x"],
    [{ path: "/login{.:format}?" }, "/login.aspx/x"],
    [{ path: ["/:page", "/login.cgi"] }, "/login.cgi/x"],
    [{ path: "*.php", exceptPath: "/index.php" }, "/index.php/..%2fwp-login.php/x"],
    [{ exceptPath: "/index.php" }, "/index.php/login"],
    [{ path: "/index.php", exceptPath: "/index.php/:first/*" }, "/index.php"],
  ])("%j counts %s", async (rule, target) => {
    expect(await outcomeOf(rule, target, { method: "POST" })).toBe(COUNTED);
  });

  test.each([
    [{ path: "/wp-login.php" }, "/wp-login.phpx/x"],
    [{ path: "/report.pdf" }, "/report.pdf/x"],
    [{ path: "/users/:id" }, "/users/pat.pl/posts"],
    [{ path: "*.php", exceptPath: "/index.php" }, "/index.php/page"],
    [{ path: "/index.php", exceptPath: "/index.php/:first/*" }, "/index.php/a/"],
    [{ path: "/index.php", exceptPath: "/index.php/:first/*" }, "/index.php/a"],
  ])("%j skips %s", async (rule, target) => {
    expect(await outcomeOf(rule, target)).toBe("skipped");
  });
});

describe("exceptPath", () => {
  const exceptPath = ["/static/*", "*.css"];

  test.each(["/static", "/static/A%20b.js?v=1", "/static/[...slug].js", "/a/b.css"])(
    "exempts %s",
    async (path) => {
      expect(await outcomeOf({ exceptPath }, path)).toBe("skipped");
    },
  );

  test.each([
    "/STATIC/a.js",
    "/%73tatic/a.js",
    "//static/a.js",
    "/login/..%2fstatic/a.js",
    "/static/..%5clogin",
    "/static/..;%2fstatic/login",
    "/static/%252e%252e/login",
    "/login;.css",
    "/login;%2fa.css",
    "/login%3f.css",
    "/login%00.css",
    "/login?.css",
  ])("counts %s, which only some origins would take for an asset", async (path) => {
    expect(await outcomeOf({ exceptPath }, path)).toBe(COUNTED);
  });
});

test.each([
  ["API.example.com", "https://api.EXAMPLE.com.:8443/", COUNTED],
  ["*.example.com", "https://a.b.example.com/", COUNTED],
  ["*.example.com", "https://example.com/", "skipped"],
  ["api.example.com", "https://api-example.com/", "skipped"],
])("the host %s and %s", async (host, url, want) => {
  expect(await outcomeOf({ host }, url, { headers: { "X-Forwarded-Host": "other.example" } })).toBe(want);
});

test.each([
  ["get", "HEAD", "/", {}, COUNTED],
  ["HEAD", "GET", "/", {}, "skipped"],
  [["PUT", "post"], "POST", "/", {}, COUNTED],
  ["DELETE", "POST", "/", {}, "skipped"],
  ["DELETE", "POST", "/", { "X-HTTP-Method-Override": "delete" }, COUNTED],
  ["DELETE", "POST", "/?_method=Delete", {}, COUNTED],
  ["POST", "POST", "/", { "X-HTTP-Method-Override": "GET" }, COUNTED],
])("the method %s and %s %s %j", async (ruleMethod, method, target, headers, want) => {
  expect(await outcomeOf({ method: ruleMethod }, target, { method, headers })).toBe(want);
});

test.each([
  ["Search Engine Crawler", "skipped"],
  ["AI Crawler", COUNTED],
])("with search engines exempt, Cloudflare's verified %s is %s", async (verifiedBotCategory, want) => {
  const unless = { verifiedBot: "Search Engine Crawler" };
  expect(await outcomeOf({ unless }, "/", { cf: { verifiedBotCategory } })).toBe(want);
});

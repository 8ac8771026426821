import { expect, test } from "vitest";
import { canonicalPath, isDisguised, readingsOf } from "../../src/rules/canonical-path.ts";

test.each([
  ["/", "/"],
  ["//Login//", "/login"],
  ["/%6cogin", "/login"],
  ["/%256cogin", "/%6cogin"],
  ["/login;jsessionid=1", "/login"],
  ["/login%0a", "/login"],
  ["/login%00.css", "/login"],
  ["/static/..%2flogin", "/login"],
  ["/static/..%5Clogin", "/login"],
  ["/static/..;/login", "/login"],
  ["/..%2f..%2f.%2flogin", "/login"],
  ["/100%/%6cogin", "/100%/login"],
  ["/%ff/CAF%C3%89", "/\ufffd/café"],
])("%s is %j", (raw, want) => {
  expect(canonicalPath(raw)).toBe(want);
});

test.each([
  ["/A/b/", ["/a/b"]],
  ["/a%20b", ["/a b"]],
  ["/a/b%2Fc", ["/a/b/c", "/a/b%2fc"]],
  ["/a;%2f..%2fb", ["/b", "/a", "/a;%2f..%2fb"]],
  ["/a/..;%2f..", ["/", "/a", "/a/..;%2f.."]],
])("%s may lead to %j", (raw, want) => {
  expect(readingsOf(raw)).toEqual(want);
});

test.each(["/a/..%2fb", "/a/..;/b", "/a;%2fb", "/a/%252e%252e/b", "/a%3f.css", "/a%23.css", "/a%00.css"])(
  "%s is disguised",
  (raw) => {
    expect(isDisguised(raw)).toBe(true);
  },
);

test.each(["/a/[...slug].js", "/a/b..c", "/100%25.png", "/caf%C3%A9%20au%20lait", "/a.css;v=2", "/a%2Fb"])(
  "%s is not",
  (raw) => {
    expect(isDisguised(raw)).toBe(false);
  },
);

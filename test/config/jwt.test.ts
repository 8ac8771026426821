import { parse } from "smol-toml";
import { expect, test } from "vitest";
import page from "../../docs/tokens.md?raw";
import { parseConfig } from "../../src/config/config.ts";
import { trustOf } from "../../src/config/jwt.ts";

const ANY = { issuer: "*", audience: "*" };
const POLICIES = { flat: "1/s", tiered: { limit: 1, period: "1s", plans: { pro: { limit: 2 } } } };
function trust({ rule = {}, jwt = undefined, secret = undefined }) {
  const RULES = { policy: "tiered", key: "jwt:sub", ...rule };
  const { rules, settings } = parseConfig({ POLICIES, RULES, SETTINGS: { jwt } });
  return trustOf(rules, settings.jwt, secret);
}

test.each([
  [{ rule: { plan: "pro" } }, 'RULES[0].plan: expected a claim of a verified token, such as "jwt:plan"'],
  [{ rule: { plan: "header:x-plan" } }, "RULES[0].plan: expected a claim"],
  [{ rule: { plan: "jwt:plan", policy: "flat" } }, "RULES[0].plan: needs a policy that has plans"],
  [{ rule: { key: "jwt" } }, "jwt:NAME"],
  [{ jwt: { jwksUrl: "http://auth.example/keys" } }, "SETTINGS.jwt.jwksUrl: expected https"],
  [{ jwt: { jwksUrl: "http://127.0.0.1.example/keys" } }, "expected https"],
  [{ jwt: { jwksUrl: "auth.example/keys" } }, "expected a URL such as"],
  [{ jwt: { jwksUrl: "https://pat:hush@auth.example/" } }, /^(?!.*hush).*no credentials/],
  [{ jwt: { secret: "hush" } }, /^(?!.*hush)SETTINGS.jwt.secret: unknown field/],
  [{ jwt: { issuer: " " } }, "SETTINGS.jwt.issuer[0]: expected text that is not empty"],
  [{ jwt: { jwksUrl: "https://auth.example/", audience: "shop" } }, /jwt.issuer: .*required with jwksUrl/],
  [{ jwt: { jwksUrl: "https://auth.example/", issuer: "*" } }, /jwt.audience: .*required with jwksUrl/],
  [{ jwt: { from: "body:token" } }, "SETTINGS.jwt.from[0]: expected bearer, cookie:NAME"],
  [{ jwt: { algorithms: "none" } }, "expected one of HS256"],
  [{ jwt: { algorithms: "RS256" }, secret: "s" }, "SETTINGS.jwt.algorithms: RS256 needs jwksUrl"],
  [
    { jwt: { algorithms: "HS256", ...ANY, jwksUrl: "https://auth.example/" } },
    "HS256 needs the secret JWT_SECRET",
  ],
  [{ secret: " \n" }, "RULES[0]: reads a token"],
  [{ rule: { key: "ip", plan: "jwt:plan" } }, "RULES[0]: reads a token"],
])("%j is refused", (input, message) => {
  expect(() => trust(input)).toThrow(message);
});

test.each(["https://auth.example/keys?appid=1", "http://localhost:9000/keys", "http://[::1]/keys"])(
  "keys may come from %s",
  (jwksUrl) => {
    const rule = { key: " JWT : sub", plan: "JWT: plan" };
    expect(trust({ rule, jwt: { jwksUrl: ` ${jwksUrl} `, ...ANY } }).jwksUrl).toBe(jwksUrl);
  },
);

test("the example in the docs is valid", () => {
  const { rules, settings, doubts } = parseConfig(parse(/```toml\n([^`]+)```/.exec(page)[1]).vars);
  expect([trustOf(rules, settings.jwt).algorithms, doubts]).toEqual([expect.arrayContaining(["RS256"]), []]);
});

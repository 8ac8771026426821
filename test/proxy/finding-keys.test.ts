import { UnsecuredJWT } from "jose";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { createSite, perHour } from "./site.ts";

const PAT = await sha256Hex("pat+shop@example.com");
const login = { policy: "site", key: ["ip", "body:email"] };
const siteWith = (...rules) => createSite({ rules, settings: { ipv6Prefix: 56 } });

test.each([
  ["ip", "user:9 ", [{ key: "user:9" }]],
  ["ip", "192.0.2.7", [{ key: "ip:192.0.2.7" }]],
  ["ip", "IP: 192.0.2.7:443", [{ key: "ip:192.0.2.7" }]],
  ["ip", "ip:2001:DB8:1:1ff::7", [{ key: "ip:2001:db8:1:100::/56" }]],
  ["ip", "[2001:db8::7]:443", [{ key: "ip:2001:db8::/56" }]],
  ["ip", "2001:db8::/56", [{ key: "ip:2001:db8::/56" }]],
  ["ip", "ip:192.0.2.7", []],
  ["bearer", "pat@example.com", []],
  ["country", "de", [{ key: "country:DE" }]],
  ["asn", "AS64496", [{ key: "asn:64496" }]],
  ["basic-user", "Pat+Shop@example.com", [{ key: `basic-user:${PAT}` }]],
  ["header:x-user", "Header:X-User:pat+shop@example.com", [{ key: `header:x-user:${PAT}` }]],
  ["header:x-user", `header:x-user:${PAT}`, []],
  [login.key, "Pat+Shop@example.com", [{ key: `body:email:${PAT}`, needs: ["ip"] }]],
  [login.key, "ip:192.0.2.7", [{ key: "ip:192.0.2.7", needs: ["body:email"] }]],
  [login.key, "pat+shop@example.com 192.0.2.7", [{ key: `ip:192.0.2.7|body:email:${PAT}` }]],
  [login.key, `ip:192.0.2.7|body:email:${PAT}`, []],
])("under the key %j, %j suggests the proxy's spelling", async (source, key, suggestions) => {
  const report = await siteWith({ policy: "site", key: source }).call("inspect", { key, suggest: true });
  expect(report.suggestions).toEqual(suggestions);
});

test.each([
  ["user:9 ", /space at an end/],
  ["192.0.2.7", /as ip:192.0.2.7\.$/],
  ["2001:db8::7", /as ip:2001:db8::\/56\.$/],
  ["pat+shop@example.com", /as body:email:\w+, together with ip\.$/],
])("blocking or resetting %j warns", async (key, warning) => {
  const site = siteWith(login);
  expect((await site.call("block", { key, duration: "1h" })).warning).toMatch(warning);
  expect((await site.call("reset", { key })).warning).toMatch(warning);
});

test("a key that is spelt rightly, or is in use as it is, gets no warning", async () => {
  const site = siteWith(login);
  await site.call("check", { policy: "site", key: "192.0.2.7" });
  for (const key of ["user:9", "ip:192.0.2.7", "192.0.2.7"])
    expect(await site.call("block", { key, duration: "1h" })).not.toHaveProperty("warning");
});

test("explain names what each rule lacks, and the rules after one that rejects", async () => {
  const site = siteWith(
    login,
    { policy: "site" },
    { name: "keys", policy: "site", key: "bearer", onMissingKey: "skip" },
  );
  expect(await site.call("explain", { url: "/login", method: "POST", ip: "2001:db8::/56" })).toMatchObject({
    outcome: "reject",
    matches: [{ rule: 1, key: "ip:2001:db8::/56" }],
    missing: [
      { rule: 0, policies: ["site"], sources: ["body:email"], onMissingKey: "reject" },
      { name: "keys", sources: ["bearer"], onMissingKey: "skip" },
    ],
  });
});

describe("mistakes in an admin's change", () => {
  const TOKEN = "sk-live-abc";
  const paidApi = (key = "bearer") =>
    createSite({
      policies: {
        quota: perHour(100, { plans: { pro: { limit: 900 } } }),
        visitors: perHour(100),
        api: perHour(9),
      },
      rules: [{ policy: "quota", key }, { policy: "visitors" }],
      settings: {
        jwt:
          key === "bearer"
            ? undefined
            : { jwksUrl: "https://id.example.com/keys", issuer: "*", audience: "*" },
      },
    });
  const useToken = (site) => site.send("/", { headers: { Authorization: `Bearer ${TOKEN}` } });
  const CHANGES = [
    ["top-up", { policy: "quota", permits: 500 }],
    ["set-rate", { policy: "quota", rate: "5/hour" }],
    ["pause", { policy: "quota", duration: "1h" }],
    ["block", { duration: "1h" }],
    ["unblock", {}],
    ["reset", { policy: "quota" }],
    ["set-plan", { plan: "pro" }],
  ];

  function watchLog() {
    const spy = vi.spyOn(console, "info").mockImplementation(() => {});
    onTestFinished(() => spy.mockRestore());
    return () => JSON.stringify(spy.mock.calls);
  }

  test.each(CHANGES)("%s with a raw token changes nothing, and names its key", async (operation, body) => {
    const [site, logged] = [paidApi(), watchLog()];
    await useToken(site);
    const meant = `bearer:${await sha256Hex(TOKEN)}`;
    for (const key of [TOKEN, ` Bearer ${TOKEN}\n`, `bearer:${TOKEN}`, await sha256Hex(TOKEN)]) {
      const answer = await site.call(operation, { ...body, key });
      expect(answer).toMatchObject({ status: 400, detail: expect.stringContaining(meant) });
      expect(JSON.stringify(answer) + logged()).not.toContain(TOKEN);
    }
    expect(new Set(site.calls.flatMap(({ ops }) => ops))).toEqual(new Set(["check", "inspect"]));
    expect(await site.call(operation, { ...body, key: meant })).not.toHaveProperty("status");
    expect(logged()).toContain(meant);
  });

  test("an address, a pasted space and a whole JWT are refused in the same way", async () => {
    const site = paidApi("jwt:sub");
    for (const key of ["ip:192.0.2.7", "user:9", "jwt:sub:ada"])
      await site.call("check", { policy: "quota", key });
    const detailOf = async (key) => (await site.call("block", { key, duration: "1h" })).detail;
    expect(await detailOf("192.0.2.7")).toContain("the key ip:192.0.2.7,");
    expect(await detailOf("user:9 ")).toContain("the key user:9,");
    expect(await detailOf(new UnsecuredJWT({ sub: "ada" }).encode())).toContain("the key jwt:sub:ada,");
  });

  test("a token that nobody has used yet gets a warning, is logged as its hash, and can be cleared later", async () => {
    const [site, logged] = [paidApi(), watchLog()];
    const setPlan = (plan) => site.call("set-plan", { key: TOKEN, plan });
    expect((await setPlan("pro")).warning).toContain(`bearer:${await sha256Hex(TOKEN)}`);
    await useToken(site);
    expect(await setPlan("pro")).toMatchObject({ status: 400 });
    expect(await setPlan(null)).toMatchObject({ key: TOKEN });
    expect(logged()).toContain(`sha256:${await sha256Hex(TOKEN)}`);
    expect(logged()).not.toContain(TOKEN);
  });

  test("text is a key of its own where it has usage, and under a policy that counts no tokens", async () => {
    const site = paidApi();
    await useToken(site);
    const topUp = (policy) => site.call("top-up", { policy, key: TOKEN, permits: 5 });
    expect(await topUp("api")).toMatchObject({ added: true });
    await site.call("check", { policy: "quota", key: TOKEN });
    expect(await topUp("quota")).toMatchObject({ added: true });
  });

  test.each([...CHANGES.slice(0, -1), ["list-overrides", { key: undefined }]])(
    "%s refuses a near miss of a policy's name",
    async (operation, body) => {
      const site = paidApi();
      for (const policy of ["visitros", "Visitor", "vissitors", "vizitors"]) {
        expect(await site.call(operation, { key: "ada", ...body, policy })).toMatchObject({
          status: 404,
          detail: expect.stringMatching(/^policy: .*did you mean "visitors"/),
        });
      }
    },
  );

  test("a name that the key uses, one of a series and an unrelated one are no near misses", async () => {
    const site = paidApi();
    await site.call("check", { policy: { name: "visitor", limit: 5, period: "1h" }, key: "ada" });
    for (const policy of ["visitor", "api2", "exports"]) {
      expect(await site.call("block", { key: "ada", policy, duration: "1h" })).not.toHaveProperty("status");
      expect((await site.call("list-overrides", { policy })).keys).toHaveLength(1);
    }
  });
});

test("a reset says what still refuses the key, and a plan that the key's own rate wins over it", async () => {
  const site = createSite({
    policies: {
      site: perHour(2, { plans: { pro: { limit: 9 } } }),
      logins: perHour(1, { blockFor: "1h" }),
      trial: perHour(1, { shadow: true }),
    },
    rules: [],
  });
  for (const policy of ["site", "trial", "logins", "logins"])
    await site.call("check", { policy, key: "ada" });
  const warningOf = async (operation, body) => (await site.call(operation, { key: "ada", ...body })).warning;
  expect(await warningOf("reset", { policy: "site" })).toBe(
    "The key is still locked out under the policy logins.",
  );
  expect(await warningOf("reset", { policy: "logins" })).toBeUndefined();
  await site.call("set-rate", { policy: "site", key: "ada", rate: "5/hour" });
  expect(await warningOf("set-plan", { plan: "pro" })).toMatch(/own rate under site wins/);
});

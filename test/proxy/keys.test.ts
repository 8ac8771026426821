import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { createSite, outcomeOf, perHour } from "./site.ts";

/** The SHA-256 of "test". */
const TEST = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
const keysOf = async (source, values) =>
  (await Promise.all(values.map(async (value) => `${source}:${await sha256Hex(value)}`))).join();
const keyWith = (key, ...headers) => outcomeOf({ key }, "/", { headers });

describe("the formats are frozen", () => {
  test.each([
    ["global", "global"],
    ["ip", "ip:192.0.2.7"],
    ["country", "country:DE"],
    ["asn", "asn:64496"],
    ["bearer", `bearer:${TEST}`],
    ["header:X-API-Key", `header:x-api-key:${TEST}`],
    [" Header : x-api-key ", `header:x-api-key:${TEST}`],
    ["cookie:Session", `cookie:Session:${TEST}`],
    ["query:apiKey", `query:apiKey:${TEST}`],
    ["param:id", `param:id:${TEST}`],
    ["body:email", `body:email:${TEST}`],
    [["ip", "body:email", "country"], `ip:192.0.2.7|body:email:${TEST}|country:DE`],
  ])("%s", async (key, want) => {
    const headers = { Authorization: "Bearer test", "X-Api-Key": "test", Cookie: "a=1; Session=test" };
    const init = { method: "POST", headers, body: '{"email":"test"}', cf: { country: "DE", asn: 64496 } };
    expect(await outcomeOf({ key, path: "/users/:id" }, "/users/test?apiKey=test", init)).toBe(want);
  });

  test.each(["/", "//", "/?a=1", "/a/..%2f"])("path, for %s", async (path) => {
    const slash = "8a5edab282632443219e051e4ade2d1d5bbc671c781051bf1437897cbdfea0f1";
    expect(await outcomeOf({ key: "path" }, path)).toBe(`path:${slash}`);
  });

  test.each([
    ["2001:DB8:1:1:0:0:0:9", "ip:2001:db8:1:1::/64"],
    ["::ffff:192.0.2.1", "ip:192.0.2.1"],
    ["not an address", "ip:unknown"],
    ["", "ip:unknown"],
  ])("the address %j", async (ip, want) => {
    expect(await outcomeOf({}, "/", { ip })).toBe(want);
  });
});

describe("another spelling is not another key", () => {
  test.each(["bearer test", "BEARER   test", "Bearer\ttest", "Bearer test, Bearer test"])(
    "%j",
    async (value) => {
      expect(await keyWith("bearer", ["Authorization", value])).toBe(`bearer:${TEST}`);
    },
  );

  test.each(['sid="test"', "sid=%74est", " sid = test ;a=b", "SID=test", "%73id=test", "sid=test; sid=test"])(
    "the cookie %j",
    async (cookie) => {
      expect(await keyWith("cookie:sid", ["Cookie", cookie])).toBe(`cookie:sid:${TEST}`);
    },
  );

  test.each(["k=%74est", "K=test", "k=+test+", "k=test&k=test", "k[]=test"])(
    "the query %j",
    async (query) => {
      expect(await outcomeOf({ key: "query:k" }, `/?${query}`)).toBe(`query:k:${TEST}`);
    },
  );

  test.each(["/users/TEST", "/users/%74est/", "//Users/test;v=1", "/users/test;%2fx"])("%s", async (path) => {
    expect(await outcomeOf({ key: "param:id", path: "/users/:id" }, path)).toBe(`param:id:${TEST}`);
  });

  test("a parameter with an escaped slash", async () => {
    const keyAt = (path) => outcomeOf({ key: "param:name", path: "/files/:name" }, path);
    const key = await keyAt("/files/a%2fb");
    expect(key).toMatch(/^param:name:/);
    expect([await keyAt("/files/%61%2Fb"), await keyAt("/FILES/a%2fb/")]).toEqual([key, key]);
  });

  test("a header with underscores", async () => {
    expect(await keyWith("header:x-api-key", ["X_Api_Key", "test"])).toBe(`header:x-api-key:${TEST}`);
  });
});

test("tokens that differ in letter case are different keys", async () => {
  expect(await keyWith("bearer", ["Authorization", "Bearer TEST"])).toMatch(/^bearer:(?!9f86)/);
});

test("a comma in a User-Agent's comment is not a second value", async () => {
  const agent = "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0";
  expect(await keyWith("header:user-agent", ["User-Agent", agent])).toMatch(/^header:user-agent:\w{64}$/);
});

describe("several values are each counted", () => {
  test.each([
    ["bearer", "Authorization: Bearer a", "Authorization: Bearer b"],
    ["bearer", "Authorization: Bearer a b", "Authorization: Basic c"],
    ["header:x-key", "X-Key: a", "x-key: b"],
    ["header:x-key", "X-Key: a", "X_Key: b"],
    ["header:x-key", "X-Key: a, , b", "X-Key: "],
    ["cookie:sid", "Cookie: sid=a; SID=b; sid=", "Accept: */*"],
    ["cookie:sid", "Cookie: sid=a", "Cookie: sid=b"],
  ])("%s from %j and %j", async (key, ...lines) => {
    expect(await keyWith(key, ...lines.map((line) => line.split(": ")))).toBe(await keysOf(key, ["a", "b"]));
  });

  test.each(["k=a&k=b", "k=a&K=b", "k=a&k=&k=b", "k=a&+k=b", "k=a&[k]=b", "k=a&k%00x=b"])(
    "?%s",
    async (query) => {
      expect(await outcomeOf({ key: "query:k" }, `/?${query}`)).toBe(await keysOf("query:k", ["a", "b"]));
    },
  );

  test("up to four keys for a rule", async () => {
    const outcome = (query) => outcomeOf({ key: ["query:j", "query:k"] }, `/?${query}`);
    expect((await outcome("j=a&j=b&k=a&k=b")).split(",")).toHaveLength(4);
    for (const query of ["j=a&j=b&k=a&k=b&k=c", "j=a&k=a&k=b&k=c&k=d&k=e"])
      expect(await outcome(query)).toBe("400 query:k: its values make more than 4 keys");
  });

  test("so a second one buys no fresh allowance, and a refusal spends from neither", async () => {
    const site = createSite({ policies: { site: perHour(1) }, rules: { policy: "site", key: "cookie:sid" } });
    const statuses = [];
    for (const Cookie of ["sid=a", "sid=b; sid=a", "sid=a; sid=b", "sid=; sid=a", "sid=b"])
      statuses.push(await site.status("/", { headers: { Cookie } }));
    expect(statuses).toEqual([200, 429, 429, 429, 200]);
  });

  test.each([
    ['Token token="a", email="b"', ['Token token="a"']],
    ['Token email="b", token="a", more=1', ['Token token="a"']],
    ['Token token="a", token="b"', ['Token token="a"', 'Token token="b"']],
    ['Token token="a",email="b"', ['Token token="a",email="b"']],
    [
      'Digest username="pat", realm="Acme, Inc Ltd", nonce="n==", qop=auth, nc=00000001',
      ['Digest username="pat"'],
    ],
    ['OAuth realm="all", oauth_token="t"', ['OAuth realm="all", oauth_token="t"']],
    ['Other a=1, Token token="a", email="b"', ["Other a=1", 'Token token="a"']],
    ["Other a=1, c2VjcmV0==", ["Other a=1", "c2VjcmV0=="]],
  ])("but the parameters of %s are not values that visitors could share", async (value, values) => {
    const key = "header:authorization";
    expect(await keyWith(key, ["Authorization", value])).toBe(await keysOf(key, values));
  });

  test("nor is the proxy that Cloudflare appends to X-Forwarded-For", async () => {
    const key = "header:x-forwarded-for";
    for (const value of ["198.51.100.1", "198.51.100.1, 192.0.2.7"])
      expect(await keyWith(key, ["X-Forwarded-For", value])).toBe(await keysOf(key, ["198.51.100.1"]));
  });

  test("but not from fields that only look alike", async () => {
    expect(await outcomeOf({ key: "query:id" }, "/?id=test&_id=b&id2=c&user[id]=d")).toBe(`query:id:${TEST}`);
  });
});

describe("basic-user", () => {
  const encode = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  const keyOfBasic = (credentials, ip?) =>
    outcomeOf({ key: "basic-user" }, "/", { ip, headers: { Authorization: `basic  ${credentials}` } });

  test.each(["alice:a", "alice:b:c", " ALICE :", "alice", "ａlice:a", "alİce:a"])(
    "%j is alice",
    async (text) => {
      expect(await keyOfBasic(encode(text))).toBe(await keysOf("basic-user", ["alice"]));
    },
  );

  test("credentials that name nobody share a key for their address, and no further", async () => {
    const key = await keyOfBasic(encode(":token"));
    expect(key).toMatch(/^basic-user:/);
    expect(await keyOfBasic("YWxp!Y2U6YQ==")).toBe(key);
    expect(await keyOfBasic("YWxp!Y2U6YQ==", "192.0.2.8")).not.toBe(key);
  });
});

describe("a missing key", () => {
  test.each(["bearer", "basic-user", "country", "asn", "header:x-key", "cookie:sid", "query:k", "param:id"])(
    "%s",
    async (key) => {
      const init = { headers: { Authorization: "Other dGVzdA==", "X-Key": "", Cookie: "sid=" } };
      const outcome = (onMissingKey) => outcomeOf({ key, path: "/:id?", onMissingKey }, "/?k=+", init);
      expect(await outcome(undefined)).toBe("ip:192.0.2.7");
      expect(await outcome("skip")).toBe("skipped");
      expect(await outcome("reject")).toBe(`400 ${key}: this request must have one`);
    },
  );

  test("is rejected by default when it should come from the body", async () => {
    const init = { method: "POST", body: "{}" };
    const key = ["ip", "body:email"];
    expect(await outcomeOf({ key }, "/", init)).toBe("400 body:email: this request must have one");
    expect(await outcomeOf({ key, onMissingKey: "ip" }, "/", init)).toBe("ip:192.0.2.7");
  });
});

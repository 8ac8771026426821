import { createHash } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { exportSPKI, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";
import { AUDIENCE, bearing, ISSUER, newSigner, publishing, sign, startKeyServer } from "../support/tokens.ts";

const SECRET = "hush-0123456789-0123456789-0123456789";
const POLICIES = {
  api: { limit: 2, period: "1h", plans: { pro: { limit: 4 } } },
  flat: { limit: 100, period: "1h" },
};
const RULES = [
  { path: "/api", policy: ["api", "flat"], key: "jwt:sub", plan: "jwt:plan" },
  { path: "/strict", policy: "flat", key: "jwt:sub", onMissingKey: "reject" },
  { path: "/lax", policy: "flat", key: "jwt:sub", onMissingKey: "skip" },
  { path: "/by-address", policy: "api", plan: "jwt:plan" },
  { path: "/shared", policy: "api", key: "jwt:sub" },
  { path: "/shared", policy: "api", key: "jwt:sub", plan: "jwt:plan" },
  { path: "/nested", policy: "flat", key: "jwt:https://shop.example/org.id" },
  { path: "/joined", policy: "flat", key: ["jwt:org", "jwt:sub"] },
];
const ADDRESS = "ip:192.0.2.7";

const [rsa, curve, edwards, stranger] = await Promise.all([
  newSigner("rsa", "RS256"),
  newSigner("curve"),
  newSigner("edwards", "EdDSA"),
  newSigner("curve"),
]);
const withSecret = (claims, secret = SECRET, header = {}) =>
  sign(claims, new TextEncoder().encode(secret), { alg: "HS256", ...header });

let origin: Origin;
let keyServer: Origin;
let runtime: Runtime;
beforeAll(async () => {
  [origin, keyServer] = await Promise.all([startOrigin(), startKeyServer(publishing(rsa, curve, edwards))]);
  const jwksUrl = keyServer.url;
  const site = (name, jwt, JWT_SECRET = "") => {
    const SETTINGS = { timeout: "30s", monitor: false, jwt: { issuer: ISSUER, audience: AUDIENCE, ...jwt } };
    return weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS, JWT_SECRET }, { name });
  };
  runtime = await Runtime.start(
    await site("both", { jwksUrl }, `${SECRET}\n`),
    await site("jwks", { jwksUrl }),
    await site("secret", {}, SECRET),
    await site("listed", { jwksUrl, algorithms: ["es256", "HS512"] }, SECRET),
    await site("neither", {}),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop(), keyServer.stop()]));

const visit = (path, tokens, ip = undefined) => send(runtime.url, path, { ip, headers: bearing(...tokens) });
const explain = (url, tokens, site = "both") =>
  runtime.call("explain", { url, ip: "192.0.2.7", headers: bearing(...tokens) }, runtime.urlOf(site));
const keysOf = async (...request) => [...new Set((await explain(...request)).matches.map(({ key }) => key))];
const admitted = async (path, token, ip = undefined) =>
  (await statusesOf(Array(7), () => visit(path, [token], ip))).filter((status) => status === 200).length;

describe("a bad token is a missing key", () => {
  const sub = "hush-pat";
  const swapClaims = async (token) =>
    token.replace(/\..*\./, `.${(await curve.sign({ sub: "other" })).split(".")[1]}.`);
  test.each([
    ["expired", () => curve.sign({ sub, exp: Math.floor(Date.now() / 1000) - 31 }), "expired"],
    ["early", () => curve.sign({ sub, nbf: Date.now() / 1000 + 600 }), "not valid yet"],
    ["unsigned", () => new UnsecuredJWT({ sub, iss: ISSUER, aud: AUDIENCE }).encode(), "unsigned"],
    ["signed by a stranger", () => stranger.sign({ sub }), "signature is wrong"],
    ["altered", async () => swapClaims(await curve.sign({ sub })), "signature is wrong"],
    ["signed with another secret", () => withSecret({ sub }, "guess"), "signature is wrong"],
    ["from another issuer", () => curve.sign({ sub, iss: "https://other.example/" }), "another issuer"],
    ["for another audience", () => withSecret({ sub, aud: "blog" }), "another audience"],
    ["for no audience", () => curve.sign({ sub, aud: undefined }), "another audience"],
    ["with another algorithm", () => withSecret({ sub }, SECRET, { alg: "HS512" }), "algorithm"],
    ["with an unknown key", () => stranger.sign({ sub }, { kid: "hush" }), "unknown key"],
    ["that is no JWT", () => "hush-opaque", "well-formed"],
  ])("%s", async (_name, make, cause) => {
    const token = await make();
    expect(await explain("/lax", [token])).toMatchObject({
      matches: [],
      tokenFaults: [expect.stringContaining(cause)],
    });
    expect(await keysOf("/api", [token])).toEqual([ADDRESS]);
    const { status, body } = await visit("/strict", [token]);
    expect([status, JSON.parse(body).detail]).toEqual([400, expect.stringContaining(cause)]);
  });

  test("and invented ones make no objects", async () => {
    const objects = async () =>
      (await readdir(join(runtime.stateDirectory, "both-KeyObject"))).filter((file) =>
        /\.sqlite$/.test(file),
      );
    await visit("/api", ["junk"], "192.0.2.20");
    const before = (await objects()).length;
    const invented = await Promise.all(Array.from({ length: 20 }, (_, n) => stranger.sign({ sub: `u${n}` })));
    const statuses = await statusesOf(invented, (token) => visit("/api", [token], "192.0.2.20"));
    expect(statuses).toEqual([200, ...Array(19).fill(429)]);
    expect(await objects()).toHaveLength(before);
    await visit("/api", [await curve.sign({ sub: "u0" })], "192.0.2.20");
    expect(await objects()).toHaveLength(before + 1);
  });
});

test.each([
  ["both", ["RS256", "ES256", "EdDSA", "HS256"]],
  ["jwks", ["RS256", "ES256", "EdDSA"]],
  ["secret", ["HS256"]],
  ["listed", ["ES256", "HS512"]],
])("the site %s believes only %j", async (site, believed) => {
  const asSecret = async (sub, publicKey) => withSecret({ sub }, publicKey, { kid: "rsa" });
  const tokens = await Promise.all([
    rsa.sign({ sub: "RS256" }),
    curve.sign({ sub: "ES256" }),
    edwards.sign({ sub: "EdDSA" }),
    withSecret({ sub: "HS256" }),
    withSecret({ sub: "HS512" }, SECRET, { alg: "HS512" }),
    asSecret("PEM as a secret", await exportSPKI(rsa.publicKey)),
    asSecret("JWK as a secret", JSON.stringify(rsa.jwk)),
  ]);
  const keys = await Promise.all(tokens.map((token) => keysOf("/lax", [token], site)));
  expect(keys.flat()).toEqual(believed.map((name) => `jwt:sub:${name}`));
});

describe("keys", () => {
  test.each(["auth0|123", "Pat Lee@example.com", "é".repeat(32), 42, 0])(
    "%j stands as it is",
    async (org) => {
      const key = `jwt:org:${org}|jwt:sub:pat`;
      const token = await curve.sign({ org, sub: "pat" });
      await visit("/joined", [token]);
      expect(await runtime.call("peek", { policy: "flat", key, cost: 0 })).toMatchObject({ used: 1 });
    },
  );

  test.each(["é".repeat(33), "a|jwt:sub:b", "a|ip:192.0.2.7", "a|global", " pat", "a\nb", "f".repeat(64)])(
    "%j is hashed",
    async (sub) => {
      const hash = createHash("sha256").update(sub).digest("hex");
      expect(await keysOf("/lax", [await curve.sign({ sub })])).toEqual([`jwt:sub:${hash}`]);
    },
  );

  test.each([[""], [null], [true], [1.5], [2 ** 53], [["a"]], [{}]])("%j is missing", async (org) => {
    expect(await keysOf("/joined", [await curve.sign({ org, sub: "pat" })])).toEqual([ADDRESS]);
  });

  test("an exact name wins over a nested one", async () => {
    const nested = { "https://shop.example/org": { id: "nested" } };
    const tokens = [nested, { ...nested, "https://shop.example/org.id": "exact" }].map((one) =>
      curve.sign(one),
    );
    expect(await keysOf("/nested", await Promise.all(tokens))).toEqual(
      ["nested", "exact"].map((value) => `jwt:https://shop.example/org.id:${value}`),
    );
  });

  test("a good token cannot hide among others", async () => {
    const token = await curve.sign({ sub: "pat" });
    expect(await keysOf("/lax", ["a", "b", "c", token])).toEqual(["jwt:sub:pat"]);
    expect(await statusesOf(["/lax", "/by-address"], (path) => visit(path, [..."abcd", token]))).toEqual([
      400, 200,
    ]);
  });

  test("a token is verified once for all rules, and not at all if none reads it", async () => {
    expect((await explain("/shared", ["junk"])).tokenFaults).toHaveLength(1);
    expect((await explain("/elsewhere", ["junk"])).tokenFaults).toBeUndefined();
  });
});

describe("plans", () => {
  test.each([
    [" PRO", 4],
    ["enterprise", 2],
    [undefined, 2],
    [{ name: "pro" }, 2],
  ])("the plan %j admits %i", async (plan, limit) => {
    expect(await admitted("/api", await curve.sign({ sub: crypto.randomUUID(), plan }))).toBe(limit);
  });

  test("the plan applies to a key that is not from the token, and to rules that share a bucket", async () => {
    const token = await curve.sign({ sub: "sharer", plan: "pro" });
    expect([await admitted("/by-address", token, "192.0.2.30"), await admitted("/shared", token)]).toEqual([
      4, 4,
    ]);
  });

  test("explain shows each token's own plan, where the policy lists it", async () => {
    const claims = [{ sub: "a", plan: "Pro" }, { sub: "b" }, { plan: "pro" }];
    const { matches } = await explain("/api", await Promise.all(claims.map((one) => curve.sign(one))));
    expect(matches).toHaveLength(6);
    expect(matches.filter(({ plan }) => plan)).toMatchObject([
      { policy: "api", key: "jwt:sub:a", plan: "pro" },
    ]);
  });

  test("an admin names the key for a plan and a top-up", async () => {
    const key = "jwt:sub:auth0|7";
    await runtime.call("set-plan", { key, plan: "pro" });
    await runtime.call("top-up", { policy: "api", key, permits: 1, id: "payment" });
    expect(await admitted("/api", await rsa.sign({ sub: "auth0|7" }))).toBe(5);
  });
});

test("with nothing to verify tokens against, the Worker answers 500 and logs why", async () => {
  expect((await send(runtime.urlOf("neither"), "/")).status).toBe(500);
  await expect.poll(() => runtime.logs.join()).toMatch(/RULES\[0\]: .*jwksUrl or the secret JWT_SECRET/);
  // The other tests have sent their tokens by now, and every JWT starts with "eyJ".
  expect(runtime.logs.join()).not.toMatch(/hush|eyJ/);
});

test("jose's verifier is in the Worker's bundle, and not in an embedded limiter's", async () => {
  const bundles = await Promise.all(
    ["src/index.ts", "bench/workers/middleware.ts"].map((entry) => bundle(entry)),
  );
  expect(bundles.map((script) => script.includes("node_modules/jose/dist/webapi/jwt/verify.js"))).toEqual([
    true,
    false,
  ]);
});

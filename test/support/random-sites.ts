import fc from "fast-check";

/* Configurations and requests are drawn from the same few names and values, so that they often meet. */

const oneOf = (...values) => fc.constantFrom(...values);
const someOf = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const seldom = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, arbitrary);

const addresses = ["192.0.2.1", "192.0.2.2", "198.51.100.1", "2001:db8::1", "203.0.113.9"];
const address = oneOf(...addresses);
const wanted = oneOf("a", "a*", ["a", "b"], true, false);
const path = oneOf("/login", "/api/*", "/api/{id}", "*.css", "/*");

const condition = oneOf("ip", "country", "asn", "verifiedBot", "header", "cookie", "query").chain((field) => {
  const named = wanted.map((value) => ({ k: value }));
  const values = { ip: address, country: oneOf("DE"), asn: oneOf(64496), verifiedBot: fc.boolean() };
  return (values[field] ?? named).map((value) => ({ [field]: value }));
});

const scope = {
  path: seldom(path),
  exceptPath: seldom(path),
  method: seldom(oneOf("GET", "POST", "OPTIONS")),
  host: seldom(oneOf("a.example", "*.example")),
  when: seldom(fc.array(condition, { minLength: 1, maxLength: 2 })),
  unless: seldom(condition),
};

const source = oneOf(..."ip bearer basic-user path country asn header:k cookie:k query:k body:k".split(" "));
const countingRule = fc.record({
  ...scope,
  policy: oneOf("a", "b", "trial", ["a", "b"]),
  key: fc.uniqueArray(source, { minLength: 1, maxLength: 2 }),
  onMissingKey: oneOf(undefined, "ip", "ip", "skip"),
  cost: oneOf(1, 2),
});
const shardedRule = fc.record({ ...scope, policy: oneOf("all"), key: oneOf("global"), shards: oneOf(3) });
const accessRule = fc.record({ ...scope, path, action: oneOf("allow", "deny") });

export const configurations = fc.record({
  policies: fc.constant({ a: "9/s", b: "9/s", all: "9/s", trial: { limit: 9, period: "1s", shadow: true } }),
  rules: fc.array(fc.oneof({ arbitrary: countingRule, weight: 4 }, shardedRule, accessRule), {
    maxLength: 6,
  }),
  settings: someOf({
    allow: address,
    deny: address,
    ipv6Prefix: oneOf(48),
    maxBody: oneOf(4),
    trustedProxy: fc.constant({ from: "203.0.113.0/24" }),
  }),
  banned: address,
  isBraked: fc.boolean(),
});

const PREFLIGHT = { Origin: "https://app.example", "Access-Control-Request-Method": "POST" };

export const requests = fc
  .record({
    host: oneOf("a.example", "B.example."),
    path: oneOf("/", "/login", "/LOGIN/", "/api/7", "/api/a.css", "/api/..%2flogin", "/x;.css"),
    query: oneOf("", "", "?k=a", "?K=a&k=b", "?k=", "?_method=post"),
    method: oneOf("GET", "POST", "POST", "OPTIONS"),
    ip: oneOf(...addresses, "192.0.2.3", "192.0.2.4", "2001:db8:0:1::1"),
    country: oneOf(undefined, "DE", "FR"),
    asn: oneOf(undefined, 64496, 64497),
    verifiedBot: fc.boolean(),
    headers: someOf({
      K: oneOf("a", "A", "a, b", ""),
      Cookie: oneOf("k=a", "k=b; k=a", "k="),
      Authorization: oneOf("Bearer a", "Bearer a b", `Basic ${btoa("a:b")}`, "Basic !"),
      "X-Forwarded-For": oneOf("192.0.2.1", "192.0.2.2, 203.0.113.9"),
    }),
    body: oneOf(undefined, "k=a", '{"k":"é"}', "k=a&k=b", "{"),
  })
  .map(({ host, path, query, body, headers, ...rest }) => ({
    ...rest,
    url: `https://${host}${path}${query}`,
    headers: rest.method === "OPTIONS" ? PREFLIGHT : headers,
    body: rest.method === "POST" ? body : undefined,
  }));

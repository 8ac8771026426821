import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { useControlledClock } from "../support/clock.ts";
import { createSite, outcomeOf, perHour } from "./site.ts";

useControlledClock();

const BYTES = "application/octet-stream";
const JSON_TYPE = "application/json";
const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data; boundary=b";
const TWICE = "400 body:email: given more than once, with different values";

const part = (disposition, value) =>
  `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${value}\r\n`;
const multipart = (...parts) => `${parts.join("")}--b--\r\n`;
const EMAIL_PART = part('name="email"', "Pat");

const encode = (text) => (typeof text === "string" ? new TextEncoder().encode(text) : text);

function post(type, text, { field = "email", path = "/", headers = {}, ...rule } = {}) {
  const body = encode(text);
  const init = { method: "POST", body, headers: { ...(type && { "Content-Type": type }), ...headers } };
  return outcomeOf({ key: `body:${field}`, ...rule }, path, init);
}
const keyOf = async (value, field = "email") => `body:${field}:${await sha256Hex(value)}`;

test.each([
  [JSON_TYPE, '{"email":" PAT "}'],
  [JSON_TYPE, '\ufeff {"E\\u006dail" : "p\\u0061t", "note": "\\"email\\": 1 &email=b"}'],
  [JSON_TYPE, '{"email":"pat","email":"PAT","other":{"email":"b"},"n":[-1.5e+3]}'],
  ['Application/JSON; Charset="UTF-8"', '{"email":"pat"}'],
  ["application/vnd.api+json", '{"email":"pat","next":"/?a&email=b"}'],
  ["text/plain", '{"email":"pat"}'],
  [FORM, '{"email":"pat"}'],
  [FORM, "password=x&email=+P%41t"],
  [`${FORM.toUpperCase()};charset=ISO-8859-1`, "email=pat"],
  ["", "email=pat"],
  [FORM, "email=&email=pat"],
  [FORM, "email=%EF%BD%90at"],
  [JSON_TYPE, '{"email":"𝐏ªt"}'],
  [FORM, "email=%1Fpat%C2%85"],
  [MULTIPART, multipart(EMAIL_PART, part('name="photo"; filename="a.png"', "\0\x01"))],
  ['Multipart/Form-Data; charset=utf-8; BOUNDARY="b"', multipart(EMAIL_PART)],
  [
    MULTIPART,
    multipart(part("name=email", "pat"), part("name=f; filename=a.txt; filename*=utf-8''a.txt", "")),
  ],
  [MULTIPART, multipart(part('name="email"\r\nContent-Type: text/plain; charset=utf-8', "pat"))],
  [MULTIPART, `preamble\n${multipart(EMAIL_PART, part('name=""', "")).replaceAll("\r", "")}epilogue`],
  [`${MULTIPART} ; charset=utf-8`, multipart(EMAIL_PART, part('name="note"', "a\r\n\r\nb")).trim()],
])("%j with %j is read", async (type, body) => {
  expect(await post(type, body)).toBe(await keyOf("pat"));
});

test.each(["user.email", "user[email]"])("%s leads into JSON and forms alike", async (field) => {
  const want = await keyOf("pat", field);
  expect(await post(JSON_TYPE, '{"email":"b","user":{"email":"pat"}}', { field })).toBe(want);
  expect(await post(JSON_TYPE, `{"${field}":"pat"}`, { field })).toBe(want);
  expect(await post(FORM, "email=b&user%5Bemail%5D=pat", { field })).toBe(want);
});

test.each([
  ["42", "42"],
  ["4.2e1", "42"],
  ["9007199254740993", "9007199254740993"],
])("the JSON number %s is taken as %s", async (number, digits) => {
  expect(await post(JSON_TYPE, `{"email":${number}}`)).toBe(await keyOf(digits));
});

test.each(["", "{}", '{"email":null}', '{"email":" "}', '[{"email":"pat"}]', "email=pat"])(
  "the JSON body %j has no key",
  async (body) => {
    expect(await post(JSON_TYPE, body)).toBe("400 body:email: this request must have one");
  },
);

describe("Weir cannot be shown one account and the origin another", () => {
  test.each([
    [JSON_TYPE, '{"email":"a","email":"b"}'],
    [JSON_TYPE, '{"email":"a","EMAIL":"b"}'],
    [FORM, "email=a&email=b"],
    [FORM, "email=a&%20email=b"],
    [FORM, "email=a&[email]=b"],
    [FORM, '{"email":"a","x":"&email=b&"}'],
    ["", '{"email":"a","x":"&email=b&"}'],
    [MULTIPART, multipart(EMAIL_PART, part('name="Email"', "b"))],
    [MULTIPART, multipart(EMAIL_PART, part("name=email", "b"))],
  ])("by %j with %j", async (type, body) => {
    expect(await post(type, body)).toBe(TWICE);
  });

  test("by the query", async () => {
    expect(await post(FORM, "email=a", { path: "/?email=b" })).toBe(
      `${await keyOf("a")},${await keyOf("b")}`,
    );
    expect(await post(FORM, "email=a", { path: "/?email=" })).toBe(await keyOf("a"));
    expect(await post(FORM, "password=x", { path: "/?email=b", onMissingKey: "skip" })).toBe(
      await keyOf("b"),
    );
    expect(await post(FORM, "password=x", { path: "/?email=b", onMissingKey: "ip" })).toBe(
      `ip:192.0.2.7,${await keyOf("b")}`,
    );
    expect(await post(FORM, "email=a", { path: "/?email=A" })).toBe(await keyOf("a"));
  });

  test("by a Content-Type that would not reach the origin", async () => {
    const headers = { Connection: "Content-Type" };
    expect(await post(JSON_TYPE, '{"email":"a"}', { headers })).toBe("400 body: expected one Content-Type");
  });

  test("by compression", async () => {
    const headers = { "Content-Encoding": "gzip" };
    expect(await post(FORM, "email=a", { headers })).toBe("400 body: expected no Content-Encoding");
  });

  test.each([
    [FORM, '{"email":"b"}&email=a', "well-formed JSON"],
    [FORM, "\0{\0&email=a&", "text in UTF-8"],
    [`${JSON_TYPE}; charset=utf-7`, '{"email":"+AGE-"}', "text in UTF-8"],
    [`${JSON_TYPE}; charset=utf-8; charset=utf-7`, '{"email":"+AGE-"}', "text in UTF-8"],
    [`${JSON_TYPE};, ${FORM}`, '{"email":"a","x":"&email=b&"}', "one Content-Type"],
    [JSON_TYPE, '{"email":["a"]}', "text or a number"],
    [MULTIPART, multipart(part('name="email"; filename="a"', "a")), "text or a number"],
    [`${MULTIPART}; boundary=c`, multipart(EMAIL_PART), "one boundary"],
    [MULTIPART, EMAIL_PART.slice(0, 20), "well-formed multipart"],
    [MULTIPART, multipart(EMAIL_PART, part("name=\"x\"; name*=utf-8''email", "b")), "plain fields"],
    [MULTIPART, multipart(EMAIL_PART, part('name="x"; name="email"', "b")), "plain fields"],
    [MULTIPART, multipart(EMAIL_PART, part('name="email"; name="x"', "b")), "plain fields"],
    [MULTIPART, multipart(EMAIL_PART, part('name="x"\r\n ; name="email"', "b")), "plain fields"],
    [MULTIPART, multipart(EMAIL_PART) + multipart(part('name="email"', "b")), "plain fields"],
    [MULTIPART, multipart(part('name="email"\r\nContent-Type: text/plain; charset=utf-7', "+AGE-")), "UTF-8"],
    [MULTIPART, multipart(part('name="email"\r\nContent-Transfer-Encoding: base64', "YQ==")), "plain fields"],
    [MULTIPART, multipart(part('name="email"', "pat--b junk")), "plain fields"],
    [MULTIPART, multipart(part('name="email"\r\nX: a\n\njunk', "pat")), "plain fields"],
    [
      MULTIPART,
      multipart('--b\nContent-Disposition: form-data; name="email";\n\njunk\r\n\r\npat\r\n'),
      "plain fields",
    ],
    [MULTIPART, multipart(EMAIL_PART, part('name="x"\r; name="email"', "b")), "plain fields"],
  ])("by %j with %j", async (type, body, cause) => {
    expect(await post(type, body)).toMatch(new RegExp(`^400 body.*${cause}`));
  });
});

test.each([
  [undefined, 1_048_576],
  ["2 kB", 2000],
  ["16 MiB", 16_777_216],
])("under maxBody %s, %i bytes are read, and one more gets 413", async (maxBody, maxBytes) => {
  const site = createSite({ rules: { policy: "site", key: "body:model" }, settings: { maxBody } });
  const ofLength = (bytes) =>
    `${'{"model":"m","prompt":"'.padEnd(bytes - 2, 'Say \\"hi\\".  '.padEnd(80))}"}`;
  const send = (body) => site.send("/", { method: "POST", headers: { "Content-Type": JSON_TYPE }, body });
  expect((await send(ofLength(maxBytes))).status).toBe(200);
  expect(site.calls[0].key).toBe(await keyOf("m", "model"));
  expect((await site.reached[0].arrayBuffer()).byteLength).toBe(maxBytes);
  expect(await (await send(ofLength(maxBytes + 1))).json()).toMatchObject({
    status: 413,
    detail: `body: expected at most ${maxBytes} bytes`,
  });
});

test("deep nesting, long strings and many fields are read", async () => {
  expect(await post(FORM, "k&".repeat(32_768), { field: "k" })).toMatch(/^400 body:k: this request must/);
  const deep = `${"[".repeat(30_000)}${"]".repeat(30_000)}`;
  expect(await post(JSON_TYPE, `{"x":${deep},"email":"pat"}`)).toBe(await keyOf("pat"));
  expect(await post(JSON_TYPE, `{"x":"${'\\"'.repeat(30_000)}","email":"pat"}`)).toBe(await keyOf("pat"));
});

describe("the work of reading a body is bounded", () => {
  test("by the length of a multipart boundary", async () => {
    const withBoundary = (boundary, spelled = boundary) =>
      post(
        `multipart/form-data; boundary=${spelled}`,
        multipart(EMAIL_PART).replaceAll("--b", `--${boundary}`),
      );
    expect(await withBoundary("-".repeat(70))).toBe(await keyOf("pat"));
    for (const boundary of ["-".repeat(71), "-".repeat(8000)])
      for (const spelled of [boundary, `"${boundary}"`])
        expect(await withBoundary(boundary, spelled)).toMatch(/^400 .*boundary of at most 70 characters/);
  });

  test("by the number of a part's headers", async () => {
    const withHeaders = (count) =>
      post(MULTIPART, multipart(part(`name="email"${"\r\nContent-Type: text/plain".repeat(count)}`, "pat")));
    expect(await withHeaders(15)).toBe(await keyOf("pat"));
    expect(await withHeaders(16)).toMatch(/^400 .*well-formed multipart/);
  });

  test.each([
    ["copies of one", () => 0],
    ["different ones", (at) => at],
  ])("by how much is normalised, when 1 MB of values that expand are %s", async (_kind, suffixAt) => {
    const normalize = vi.spyOn(String.prototype, "normalize");
    onTestFinished(() => normalize.mockRestore());
    const values = Array.from({ length: 80 }, (_, at) => `email=${"\ufdfa".repeat(4000)}${suffixAt(at)}`);
    expect(await post(FORM, values.join("&"))).toMatch(/^(400 )?body:email:/);
    expect(normalize.mock.contexts.join("").length).toBeLessThan(20_000);
  });
});

describe("a rejected request", () => {
  const login = (addressRule = {}) =>
    createSite({
      policies: { address: perHour(2), account: perHour(9) },
      rules: [
        { policy: "account", key: "body:email" },
        { policy: "address", ...addressRule },
      ],
      settings: { maxBody: 100 },
    });
  const sending = (body) => ({ method: "POST", headers: { "Content-Type": FORM }, body });

  test.each([
    [400, "{broken", {}],
    [400, "password=x", { countStatus: 401 }],
    [413, "email=".padEnd(101, "a"), { exceptResponse: { status: 302 } }],
  ])("that gets %i for %j counts for the rule %j, which had a key", async (status, body, rule) => {
    const site = login(rule);
    expect(await site.statuses(3, "/", sending(body))).toEqual([status, status, 429]);
    expect([await site.status("/", sending("email=pat")), site.reached]).toEqual([429, []]);
  });

  test("holds no slot", async () => {
    const site = createSite({
      policies: { slot: { algorithm: "concurrency", limit: 1 }, account: perHour(9) },
      rules: [{ policy: "slot" }, { policy: "account", key: "body:email" }],
    });
    expect(await site.statuses(2, "/", sending("{broken"))).toEqual([400, 400]);
    expect(await site.status("/", sending("email=pat"))).toBe(200);
  });

  test("is refused without its body being parsed, once its address is known to be refused", async () => {
    const site = login();
    expect(await site.statuses(3, "/", sending("email=pat"))).toEqual([200, 200, 429]);
    const normalize = vi.spyOn(String.prototype, "normalize");
    onTestFinished(() => normalize.mockRestore());
    const refused = await site.send("/", sending("email=sam"));
    expect([refused.status, refused.headers.get("Retry-After")]).toEqual([429, "3600"]);
    expect(normalize).not.toHaveBeenCalled();
    expect(await site.status("/", { ...sending("email=sam"), ip: "192.0.2.8" })).toBe(200);
    expect(normalize).toHaveBeenCalled();
  });
});

describe("a body that can hold no field", () => {
  const padded = (start, fill = 0) => {
    const bytes = new Uint8Array(2_400_000).fill(fill);
    bytes.set(encode(start));
    return bytes;
  };

  test.each([
    [BYTES, "", 0],
    [BYTES, "", 120],
    ["image/svg+xml", '<?xml version="1.0"?>', 32],
    ["application/rtf", "{\\rtf1", 32],
    ["text/csv", "email,name\n", 97],
  ])("is a missing key: 2.4 MB of %s that start with %j", async (type, start, fill) => {
    expect(await post(type, padded(start, fill), { onMissingKey: "ip" })).toBe("ip:192.0.2.7");
    expect(await post(type, padded(start, fill))).toBe("400 body:email: this request must have one");
  });

  test("reaches the origin whole, and before its upload has ended", async () => {
    const site = createSite({ rules: { policy: "site", key: "body:email", onMissingKey: "skip" } });
    const { readable, writable } = new TransformStream();
    const upload = writable.getWriter();
    const answer = site.send("/", { method: "PUT", headers: { "Content-Type": BYTES }, body: readable });
    upload.write(new Uint8Array(2_000_000).fill(1));
    expect((await answer).status).toBe(200);
    upload.write(Uint8Array.of(2));
    upload.close();
    const arrived = new Uint8Array(await site.reached[0].arrayBuffer());
    expect([arrived.length, arrived[0], arrived.at(-1)]).toEqual([2_000_001, 1, 2]);
  });

  const utf16 = (text) => new Uint8Array(Uint16Array.from(text, (sign) => sign.charCodeAt(0)).buffer);

  test.each([
    ["JSON", '{"email":"pat"}', "pat"],
    ["JSON after a byte order mark", '\ufeff{"email":"pat"}', "pat"],
    ["JSON after much space", `${" ".repeat(5000)}{"email":"pat"}`, "pat"],
    ["a form", "password=x&email=pat", "pat"],
    ["JSON with bytes after it", '{"email":"pat"}\x01\x02', "400"],
    ["JSON without quotes", "{email:'pat'}", "400"],
    ["JSON in UTF-16", utf16('\ufeff {"email":"pat"}'), "400"],
    ["JSON that is padded beyond maxBody", padded('{"email":"pat"}', 32), "413"],
  ])("cannot be feigned by a false type on %s", async (_kind, body, want) => {
    const outcome = await post(BYTES, body, { onMissingKey: "skip" });
    expect(outcome).toMatch(want === "pat" ? await keyOf("pat") : new RegExp(`^${want} body`));
  });
});

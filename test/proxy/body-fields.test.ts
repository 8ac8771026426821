import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { createSite, outcomeOf } from "./site.ts";

const JSON_TYPE = "application/json";
const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data; boundary=b";
const TWICE = "400 body:email: given more than once, with different values";

const part = (disposition, value) =>
  `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${value}\r\n`;
const multipart = (...parts) => `${parts.join("")}--b--\r\n`;
const EMAIL_PART = part('name="email"', "Pat");

function post(type, text, { field = "email", path = "/", headers = {}, ...rule } = {}) {
  const body = new TextEncoder().encode(text);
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

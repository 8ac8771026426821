import { describe, expect, test } from "vitest";
import { readLogFormat } from "../../../src/cli/logs/log-format.ts";
import { causesOf, lineAt, parseLine, readWith, START_MS, writeLogs } from "./support.ts";

const parseAs = (format: string, line: string) => parseLine(line, { format: readLogFormat(format) });
const readAs = (format: string, log: string) =>
  readWith({ format: readLogFormat(format) }, ...writeLogs({ log }));
const got = ({ headers }, ...names: string[]) => names.map((name) => headers.get(name));

const TIME = "29/Jan/2025:00:00:00 +0000";
const REQUEST = { atMs: START_MS, address: "192.0.2.1", method: "POST", target: "/a?b", status: 401 };

describe("a format as it stands in a configuration", () => {
  const NGINX = '$remote_addr [$time_local] "$request" $status "$http_x_api_key"';
  const APACHE = String.raw`%a %t \"%r\" %>s \"%{X-Api-Key}i\"`;

  test.each([
    NGINX,
    ` '${NGINX}'\n`,
    `main '${NGINX}';`,
    `log_format main escape=json '${NGINX}'; access_log "/var/log/$host.log" main;`,
    `log_format  main  '$remote_addr [$time_local] '  # the visitor's; then\r\n  '"$request" $status '\r\n "\\"\${http_X_Api_Key}\\"";`,
    APACHE,
    APACHE.replaceAll("\\", ""),
    `"${APACHE}" mine`,
    `LogFormat "${APACHE.replace(" %>s", " \\\n%>s")}" mine`,
    `CustomLog "\${APACHE_LOG_DIR}/access.log" "${APACHE}" env=!quiet`,
  ])("%j is read", (format) => {
    const { entry } = parseAs(format, String.raw`192.0.2.1 [${TIME}] "POST /a?b HTTP/1.1" 401 "k \"1\x22"`);
    expect(entry).toMatchObject(REQUEST);
    expect(got(entry, "x-api-key", "user-agent")).toEqual(['k "1"', undefined]);
  });

  test.each([
    ["", "has no fields"],
    ["lighttpd", "it is no known name, and has no fields. Give --log-format the text"],
    ['LogFormat "%v %h %t %r" a\nLogFormat "%h %t %r" b', "several LogFormat lines"],
    [' - [] "" ', "in single quotes"],
    ['[$time_local] "$request"', "it lacks the visitor's address"],
    ['%h %{%H:%M}t "%r"', "it lacks the time"],
    ["$remote_addr $msec $request_uri", "it lacks the method and the target"],
    ["$remote_addr $msec $request_method$host $uri", "nothing stands between $request_method and $host"],
  ])("%j is refused", (format, message) => {
    expect(() => readLogFormat(format)).toThrow(message);
  });

  test.each(["combined", "Common", " main "])(
    "%j reads as no flag does, with further fields",
    async (name) => {
      const line = `192.0.2.1 - - [${TIME}] "GET / HTTP/1.1" 200 5 "-" "curl" "203.0.113.9"`;
      expect(got((await readAs(name, line)).entries[0], "x-forwarded-for")).toEqual(["203.0.113.9"]);
    },
  );
});

test.each([
  ['"$remote_addr" "$msec" "$request" "$status"', '"192.0.2.1" "1738108800.000" "POST /a?b HTTP/1.1" "401"'],
  ["$remote_addr,$request_method,$request_uri,$status,$msec", "192.0.2.1,POST,/a?b,401,1738108800"],
  [
    "$time_iso8601 $remote_addr $request $status",
    "2025-01-29T01:00:00+01:00 192.0.2.1 POST /a?b HTTP/1.1 401",
  ],
  [String.raw`%{sec}t\t%h\t%m\t%U%q\t%s\t%q`, "1738108800\t192.0.2.1\tPOST\t/a?b\t401\t"],
  ["$msec $remote_addr $request_method $uri $args $status", "1738108800 192.0.2.1 POST /a b 401"],
  [
    "$host | $msec | $remote_addr | $request | $status",
    "shop | 1738108800 | 192.0.2.1 | POST /a?b HTTP/2.0 | 401",
  ],
  [
    "$msec $remote_addr:$remote_port $request_method $scheme://$host$uri$is_args$args $http_user_agent $status",
    "1738108800 192.0.2.1:4711 POST https://shop.example/a?b Mozilla/5.0 (X11) 200 Gecko 401",
  ],
  [
    '$msec $upstream_addr $upstream_status $remote_addr "$request" $status',
    '1738108800 10.0.0.1:80, 10.0.0.2:80 : 10.0.0.3:80 502, 404 : 200 192.0.2.1 "POST /a?b HTTP/1.1" 401',
  ],
  [
    '%h %a %{%FT%T%z}t "%r" %s 100%%',
    'crawler.example 192.0.2.1 2025-01-28T19:00:00-0500 "POST /a?b HTTP/1.1" 401 100%',
  ],
  [
    '%{X-Forwarded-For}i [%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] "%r" %s',
    '198.51.100.7, 192.0.2.1 [29/Jan/2025 00:00:00.000 +0000] "POST /a?b HTTP/1.1" 401',
  ],
  [
    `escape=json '{"ip":"$remote_addr","at":$msec,"line":"$request","code":$status}'`,
    '{"ip":"192.0.2.1","at":1738108800.000,"line":"POST /a?b HTTP/1.1","code":401}',
  ],
  [
    `escape=none '$msec $remote_addr <$http_referer> $request $status'`,
    '1738108800 192.0.2.1 <"\\> POST /a?b HTTP/1.1 401',
  ],
])("%s reads %s, bare or wrapped", (format, line) => {
  for (const text of [line, `web-1  | ${line}`, JSON.stringify({ log: `${line}\n` })])
    expect(parseAs(format, text).entry).toMatchObject(REQUEST);
});

test.each([
  ["$msec $request_time", "1738108802.500 2.250", 250, 2250],
  ["[$time_local] $request_time", "[29/Jan/2025:00:00:02 +0000] 2.250", 0, 2250],
  ["%t %D", `[${TIME}] 2250000`, 0, 2250],
  ["%t %T/%{ms}T", `[${TIME}] 2/2250`, 0, 2250],
  ["%{end:msec}t %T", "1738108802000 2", 0, 2000],
  ["%t %D", `[${TIME}] -`, 0, undefined],
])("under %s, %s came after %i ms and took %s", (format, fields, afterMs, durationMs) => {
  const request = format.includes("$") ? '$remote_addr "$request"' : '%a "%r"';
  const { entry } = parseAs(`${request} ${format}`, `192.0.2.1 "GET / HTTP/1.1" ${fields}`);
  expect([entry.atMs - START_MS, entry.durationMs]).toEqual([afterMs, durationMs]);
});

test("headers of both directions are recorded, unless they are logged only for some statuses", () => {
  const format = '%a %t "%r" "%{Cookie}i" "%400,501{Referer}i" "%{Location}o" %V';
  const { entry } = parseAs(format, `192.0.2.1 [${TIME}] "GET / HTTP/1.1" "-" "-" "/home" Shop.Example`);
  expect(got(entry, "cookie", "referer")).toEqual([null, undefined]);
  expect([entry.responseHeaders.get("location"), entry.host]).toEqual(["/home", "shop.example"]);
});

test("a time with no offset is said to be taken as UTC", () => {
  const { format, entry } = parseAs('%a %{%F %T}t "%r"', '192.0.2.1 2025-01-29 00:00:00 "GET / HTTP/1.1"');
  expect([format, entry.atMs]).toEqual([expect.stringContaining("taken as UTC"), START_MS]);
});

test("no other format is tried on a line that does not fit", async () => {
  await expect(readAs('%a %t "%r"', lineAt(0))).rejects.toThrow(
    "not an access log in the format that --log-format",
  );
  const { reading } = await readAs('%a %t "%r"', `192.0.2.1 [${TIME}] "GET / HTTP/1.1"\n${lineAt(0)}`);
  expect(causesOf(reading)).toEqual([["not in the format that --log-format gives", 1]]);
});

describe("a named format", () => {
  const HAPROXY =
    "192.0.2.1:4711 [29/Jan/2025:00:00:00.000] www~ app/one 0/0/1/248/250 401 75 - - ---- 1/1/0/0/0 0/0";
  const ALB =
    "h2 2025-01-29T00:00:00.250000Z app/shop/1f 192.0.2.1:4711 10.0.0.1:80 0.000 0.250 0.000 401 401 34 366";
  const ENVOY = '[2025-01-29T00:00:00.000Z] "POST /a?b HTTP/1.1" 401 -';

  test.each([
    [
      "haproxy",
      `Jan 29 00:00:00 edge haproxy[7]: ${HAPROXY} {shop|a b} {} "POST https://shop.example/a?b HTTP/2.0"`,
    ],
    ["HAProxy", `${HAPROXY} "POST https://shop.example/a?#62`],
    ["alb", `${ALB} "POST https://shop.example:443/a?b HTTP/2.0" "curl" TLS_AES TLSv1.3 arn:x "Root=1" "-"`],
    ["envoy", `${ENVOY} 0 5 250 249 "198.51.100.7,192.0.2.1" "curl" "id" "shop.example" "10.0.0.1:80"`],
    [
      "envoy",
      `${ENVOY} via_upstream - "-" 0 5 250 249 "-" "curl" "id" "shop.example" "10.0.0.1:80" outbound|80||shop 10.0.0.2:1 10.0.0.2:80 192.0.2.1:4711 - default`,
    ],
  ])("%s reads %s", (name, line) => {
    expect(parseAs(name, line).entry).toMatchObject({ ...REQUEST, host: "shop.example", durationMs: 250 });
  });

  test("HAProxy's lines for what was no request are counted as that", () => {
    const line = `${HAPROXY.replace("192.0.2.1", "2001:db8::1").replace("0/0/1/248", "-1/-1/-1/-1")} `;
    expect(parseAs("haproxy", `${line}"<BADREQ>"`).cause).toContain("not an HTTP request");
    expect(parseAs("haproxy", `${line}"GET / HTTP/1.1"`).entry.address).toBe("2001:db8::1");
  });

  test("cloudfront is read with or without its heading", async () => {
    const line = [
      "2025-01-29 00:00:01 FRA2 392 192.0.2.1 POST d1.cloudfront.net /a 401 - Mozilla/5.0%20(X11) b - Miss id",
      "shop.example https 23 1.250 - TLSv1.3",
    ]
      .join(" ")
      .replaceAll(" ", "\t");
    const heading = `#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken x-forwarded-for ssl-protocol\n`;
    for (const [name, log] of [
      ["cloudfront", line],
      ["cloudfront", heading + line],
      ["w3c", heading + line],
    ]) {
      const { entries, reading } = await readAs(name, log);
      expect(reading).toMatchObject({ lines: 1, skipped: 0, formats: ["CloudFront"] });
      expect(entries).toMatchObject([{ ...REQUEST, host: "shop.example", durationMs: 1250 }]);
      expect(got(entries[0], "user-agent", "referer")).toEqual(["Mozilla/5.0 (X11)", null]);
    }
  });

  test("w3c follows each line that names the fields, and needs one", async () => {
    const first = "2025-01-29 00:00:00 10.0.0.1 POST /a b 192.0.2.1 Mozilla/5.0+(X11) 401 15";
    const { entries } = await readAs(
      "w3c",
      `#Software: IIS\r\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status time-taken\r\n${first}\r
#Fields: c-ip date time cs(User-Agent) cs-method cs-uri sc-status\n192.0.2.1 2025-01-29 00:00:00 "Mozilla/5.0 (X11)" POST /a?b 401`,
    );
    expect(entries).toMatchObject([{ ...REQUEST, durationMs: 15 }, REQUEST]);
    expect(entries.flatMap((entry) => got(entry, "user-agent"))).toEqual(Array(2).fill("Mozilla/5.0 (X11)"));
    await expect(readAs("w3c", `#Software: IIS\r${first}\r`)).rejects.toThrow("no line feed");
    await expect(readAs("w3c", first)).rejects.toThrow('no "#Fields:" line');
    await expect(readAs("w3c", "#Fields: time c-ip\n00:00:00 192.0.2.1")).rejects.toThrow(
      "must have date, time",
    );
  });
});

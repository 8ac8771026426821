import { expect, test } from "vitest";
import { caddyLine, combinedLine, nginxJsonLine } from "../../../harness/log-lines.ts";
import { shippedVars } from "../../../harness/shipped.ts";
import { Random } from "../../../sim/random.ts";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { readLogFormat } from "../../../src/cli/logs/log-format.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { replay } from "../../../src/cli/replay/replay.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { causesOf, lineAt, readText, START_MS, writeLogs } from "./support.ts";

const random = new Random(26);
/** A few visitors read and guess, fast enough for both shipped limits to refuse, and some lines come late. */
const REQUESTS = Array.from({ length: 2000 }, (_, at) => ({
  atMs: START_MS + 1000 * (Math.floor(at / 100) + random.integer(0, 2)),
  address: ["192.0.2.1", "192.0.2.1", "2001:db8::1", `198.51.100.${at % 200}`][random.integer(0, 3)],
  ...(random.chance(0.2)
    ? { method: "POST", target: "//xmlrpc.php" }
    : { method: "GET", target: `/é/${at % 7}?a=b` }),
}));

async function reportOn(lineOf, format?: string) {
  const files = findFiles(writeLogs({ log: REQUESTS.map(lineOf).join("") }));
  const logs = readLogs(files, { format: format && readLogFormat(format) });
  const { formats: _, ...report } = await replay(logs, parseConfig(shippedVars()));
  return report;
}

const expected = () => reportOn(combinedLine);
const INSTANT = "2025-01-29T00:00:00.123456789Z";
const OWN_FORMAT =
  "$time_iso8601 <$request_method $request_uri> from $remote_addr:$remote_port in $request_time";
const ownLine = ({ atMs, address, method, target }, at) =>
  `${new Date(atMs).toISOString().replace(".000", "")} <${method} ${target}> from ${address}:4711 in 0.${at % 10}\n`;
const traefikLine = ({ atMs, address, method, target }) =>
  `${JSON.stringify({ ClientHost: address, RequestMethod: method, RequestPath: target, StartUTC: new Date(atMs) })}\n`;

test("the log is one that both shipped limits refuse some of", async () => {
  const { skipped, policies } = await expected();
  expect([skipped, policies.visitors.refused > 0, policies.logins.refused > 0]).toEqual([0, true, true]);
});

test.each([
  ["nginx's JSON", nginxJsonLine],
  ["Caddy's JSON", caddyLine],
  ["Traefik's JSON", traefikLine],
  ["a format of one's own", ownLine, OWN_FORMAT],
])("%s gives the same report as text", async (_, lineOf, format) => {
  expect(await reportOn(lineOf, format)).toEqual(await expected());
});

test.each([
  ["Docker's file", (line) => `${JSON.stringify({ log: line, stream: "stdout", time: INSTANT })}\n`],
  ["Compose", (line) => `shop-web-1  | ${line}`],
  ["Compose, in colour and with times", (line) => `\x1b[36mweb_1  |\x1b[0m ${INSTANT} ${line}`],
  ["Kubernetes' file", (line) => `${INSTANT} stdout F ${line}`],
  [
    "it, in parts",
    (line) => `${INSTANT} stdout P ${line.slice(0, 10)}\n${INSTANT} stdout F ${line.slice(10)}`,
  ],
  ["kubectl, with prefixes and times", (line) => `[pod/web-7d9/nginx] ${INSTANT} ${line}`],
  ["syslog's file", (line) => `Jan  9 00:00:00 web nginx: ${line}`],
  ["rsyslog's file", (line) => `2025-01-29T01:00:00.123456+01:00 192.0.2.9 apache2[71]: ${line}`],
  ["syslog with no host", (line) => `<190>Jan 29 00:00:00 nginx[7]: ${line}`],
  ["RFC 5424", (line) => `<190>1 ${INSTANT} web nginx 7 - [meta a="\\]"][b] ${line}`],
])("%s changes nothing in the report", async (_, wrap) => {
  const report = await expected();
  for (const [lineOf, format] of [[combinedLine], [nginxJsonLine], [ownLine, OWN_FORMAT]])
    expect(await reportOn((request, at) => wrap(lineOf(request, at)), format)).toEqual(report);
});

test("the parts of a long line are joined, around another stream's lines", async () => {
  const line = lineAt(0, "/".repeat(20_000));
  const records = [
    { log: line.slice(0, 16_384), stream: "stdout" },
    { log: "2025/01/29 00:00:00 [error] 7#7: open() failed\n", stream: "stderr" },
    { log: line.slice(16_384), stream: "stdout" },
    { log: lineAt(1, "/unended").trim(), stream: "stdout" },
  ];
  const { targets, reading } = await readText(records.map((record) => JSON.stringify(record)).join("\n"));
  expect(targets).toEqual(["/".repeat(20_000), "/unended"]);
  expect([reading.lines, causesOf(reading)]).toEqual([3, [["a line of an error log", 1]]]);
});

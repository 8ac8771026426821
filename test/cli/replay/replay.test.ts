import { describe, expect, onTestFinished, test, vi } from "vitest";
import { shippedVars } from "../../../harness/shipped.ts";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { costOf } from "../../../src/cli/replay/cost.ts";
import { withProgress } from "../../../src/cli/replay/progress.ts";
import { replay } from "../../../src/cli/replay/replay.ts";
import { Replayer } from "../../../src/cli/replay/replayer.ts";
import { textOf } from "../../../src/cli/replay/text.ts";
import { Timeline } from "../../../src/cli/replay/timeline.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { caddyLog, combinedLog, folderWith, START_MS, times } from "../../support/access-log.ts";

const POLICIES = { two: "2/hour", five: "5/hour" };
const logsOf = (log) => readLogs(findFiles([folderWith({ log })("log")]));
const run = (RULES, log, vars = {}) => replay(logsOf(log), parseConfig({ POLICIES, RULES, ...vars }));

describe("the counts", () => {
  test("say who was refused, by which policy and rule, and on which paths", async () => {
    const report = await run(
      [
        { name: "all", policy: "five" },
        { path: "/login", policy: "two" },
        { name: "unused", path: "/nowhere", policy: "two" },
      ],
      combinedLog([
        ...times(5, { target: "/login?password=secret" }),
        ...times(4, { ms: 9000, target: "/page" }),
        ...times(3, { ms: 10_000, address: "192.0.2.2", target: "/login" }),
      ]),
    );
    const paths = [
      { path: "/login", count: 3 },
      { path: "/page", count: 1 },
    ];
    expect(report).toMatchObject({
      lines: 12,
      skipped: 0,
      allowed: 7,
      refused: 5,
      topRefused: [
        {
          key: "ip:192.0.2.1",
          count: 4,
          paths,
          policies: [
            { name: "two", count: 3 },
            { name: "five", count: 1 },
          ],
        },
        { key: "ip:192.0.2.2", count: 1 },
      ],
      policies: { two: { allowed: 4, refused: 4 }, five: { matched: 12, allowed: 7, refused: 1 } },
      rules: [
        { rule: "all", refused: 1, largestBurst: { count: 9, endedAt: "2026-01-05T12:00:09.000Z" } },
        { rule: 1, allowed: 4, refused: 4 },
        { rule: "unused", matched: 0 },
      ],
    });
    expect(textOf(report)).toMatch(/^ +ip:192.0.2.1 +two \(3\), five \(1\) +4 /m);
    expect(textOf(report)).toMatch(/^ +all +five +7 +1 +9 by ip:192.0.2.1/m);
    expect(textOf(report)).not.toMatch(/shadow/i);
    expect(textOf(report)).toContain("unused: never matched.");
    expect(JSON.stringify(report)).not.toContain("secret");
  });

  test("a rule with only a priority counts what it matches, and refuses nobody", async () => {
    const log = combinedLog([...times(3, { target: "/checkout" }), { target: "/" }]);
    const rules = [{ path: "/checkout", priority: "first" }, { policy: "two" }];
    expect((await run(rules, log, { SETTINGS: { overload: true } })).rules).toMatchObject([
      { matched: 3, allowed: 2, refused: 0 },
      { matched: 4, allowed: 2, refused: 2 },
    ]);
  });

  test("a burst is what one key did within ten seconds", async () => {
    const log = combinedLog(times(30, (at) => ({ ms: at * 1000, address: `192.0.2.${at % 2}` })));
    expect((await run({ policy: "two" }, log)).policies.two.largestBurst.count).toBe(5);
  });

  test("a request under two keys counts once", async () => {
    const report = await run(
      { policy: "two", key: "query:k" },
      combinedLog(times(3, { target: "/?k=a&k=b" })),
    );
    expect(report.policies.two).toMatchObject({ matched: 3, allowed: 2, refused: 1 });
  });

  test("denials and rejections are refusals, and Weir's own paths meet no rule", async () => {
    const report = await run(
      [
        { action: "deny", path: "/.env" },
        { action: "allow", path: "/healthz" },
        { policy: "two", key: "query:k", onMissingKey: "reject" },
      ],
      combinedLog(["/.env", "/healthz", "/", "/_weir/metrics"].map((target) => ({ target }))),
    );
    expect(report).toMatchObject({ allowed: 2, refused: 2, denied: 1, rejected: 1 });
    expect(report.rules).toMatchObject([{ refused: 1 }, { allowed: 1 }, { refused: 1 }]);
    expect(report.topRefused[0].policies.map(({ name }) => name)).toEqual(["weir:denied", "weir:rejected"]);
  });

  test("a rejection counts under the rules that had a key, until one of them refuses", async () => {
    const rules = [{ policy: "two" }, { policy: "five", key: "query:k", onMissingKey: "reject" }];
    const report = await run(rules, combinedLog([...times(3), { target: "/?k=a" }]));
    expect(report).toMatchObject({ allowed: 0, refused: 4, rejected: 2 });
    expect(report.rules[0]).toMatchObject({ matched: 4, allowed: 0, refused: 2 });
  });

  test("a shadow policy refuses nobody, and says whom it would", async () => {
    const vars = { POLICIES: { trial: { limit: 1, period: "1h", shadow: true } } };
    const report = await run({ policy: "trial" }, combinedLog(times(3)), vars);
    expect(report).toMatchObject({ refused: 0, policies: { trial: { allowed: 3, wouldRefuse: 2 } } });
    expect(report.policies.trial.topRefused).toMatchObject([{ key: "ip:192.0.2.1", count: 2 }]);
    expect(report).toMatchObject({
      wouldRefuse: 2,
      topRefused: [],
      timeline: { bars: [{ wouldRefuse: 2 }] },
    });
    expect(textOf(report)).toContain("Shadow policies would refuse 2 more (67%)");
    expect(textOf(report)).toMatch(/shadow +│▆+│.*would refuse most\n.*\n +ip:192.0.2.1 +trial +2 +\/\n/s);
  });

  test("a shadow policy's list is the one that it would have if it were enforced", async () => {
    const log = combinedLog(times(12, (at) => times(3 + at, { address: `192.0.2.${at}` })).flat());
    const under = (shadow) =>
      run({ policy: "trial" }, log, { POLICIES: { trial: { limit: 2, period: "1h", shadow } } });
    const [tried, enforced] = [await under(true), await under(false)];
    expect(enforced.topRefused).toHaveLength(10);
    expect([tried.wouldRefuse, tried.topWouldRefuse]).toEqual([enforced.refused, enforced.topRefused]);
  });

  test("what is refused and what would be are kept apart, and a request counts once in each", async () => {
    const trial = { limit: 1, period: "1h", shadow: true };
    const vars = { POLICIES: { ...POLICIES, trial, other: trial } };
    const report = await run({ policy: ["five", "trial", "other"] }, combinedLog(times(7)), vars);
    expect(report).toMatchObject({
      refused: 2,
      wouldRefuse: 4,
      topRefused: [{ count: 2, policies: [{ name: "five" }] }],
      topWouldRefuse: [
        {
          count: 4,
          policies: [
            { name: "trial", count: 4 },
            { name: "other", count: 4 },
          ],
        },
      ],
    });
  });

  test("a policy's keys are shown even if another's fill the list", async () => {
    const log = combinedLog([
      ...times(12, (at) => times(20, { address: `192.0.2.${at}` })).flat(),
      ...times(3, { address: "203.0.113.9", target: "/login" }),
    ]);
    const text = textOf(await run([{ policy: "five" }, { path: "/login", policy: "two" }], log));
    expect(text).toMatch(/^ +ip:203.0.113.9 +two +1 +\/login$/m);
    expect(text.match(/^ +ip:\S+ +five /gm)).toHaveLength(10);
  });

  test("shards give the whole limit, and the same result each time", async () => {
    const vars = { POLICIES: { all: "40/hour" } };
    const again = () => run({ policy: "all", key: "global", shards: 4 }, combinedLog(times(200)), vars);
    const report = await again();
    expect(report.allowed).toBe(40);
    expect(await again()).toEqual(report);
  });
});

describe("the log's answers and times", () => {
  test("statuses decide which attempts count", async () => {
    const log = combinedLog([200, 200, 401, 200, 401, 200].map((status) => ({ status })));
    expect(await run({ policy: "two", countStatus: 401 }, log)).toMatchObject({ allowed: 5, refused: 1 });
  });

  test("response headers do too, where the log has them", async () => {
    const rule = { policy: "two", exceptResponse: { status: 302, header: { location: "/home" } } };
    const to = (Location) => ({ status: 302, responseHeaders: { Location } });
    const log = caddyLog([...times(4, to("/home")), ...times(3, to("/login"))]);
    expect(await run(rule, log)).toMatchObject({ allowed: 6, refused: 1 });
  });

  test("an estimate is settled by the header that the log has", async () => {
    const rule = { policy: "two", settle: "header:x-cost" };
    const costing = (cost) => ({ responseHeaders: { "X-Cost": String(cost) } });
    const log = caddyLog([0, 0, 0, 2, 0].map((cost, at) => ({ ...costing(cost), ms: at })));
    expect(await run(rule, log)).toMatchObject({ allowed: 4, refused: 1 });
  });

  test("an attempt that is still at the origin holds up the next, as in the proxy", async () => {
    const vars = { POLICIES: { logins: { limit: 1, period: "1h", blockFor: "1h" } } };
    const overlapping = (status) => caddyLog([{ status, durationMs: 500 }, { ms: 100 }]);
    const rule = { policy: "logins", countStatus: 401 };
    expect((await run(rule, overlapping(200), vars)).refused).toBe(0);
    expect((await run(rule, overlapping(401), vars)).refused).toBe(1);
  });

  test("a queue lets requests wait, even past the end of the log", async () => {
    const vars = { POLICIES: { paced: { limit: 1, period: "1m" } } };
    const report = await run({ policy: "paced", maxWait: "2m" }, combinedLog(times(5)), vars);
    expect(report.policies.paced).toMatchObject({ allowed: 3, waited: 2, refused: 2 });
  });

  test("requests wait for a slot in turn, for up to the rule's maxWait", async () => {
    const vars = { POLICIES: { one: { algorithm: "concurrency", limit: 1 } } };
    const log = caddyLog(times(5, { durationMs: 4000 }));
    expect(await run({ policy: "one", maxWait: "10s" }, log, vars)).toMatchObject({ allowed: 3, refused: 2 });
  });

  test("a slot is renewed for as long as its request took", async () => {
    const vars = { POLICIES: { one: { algorithm: "concurrency", limit: 1, maxHold: "10s" } } };
    const log = caddyLog([{ durationMs: 60_000 }, { ms: 59_000 }, { ms: 60_000 }]);
    expect(await run({ policy: "one" }, log, vars)).toMatchObject({ allowed: 2, refused: 1 });
  });
});

describe("a rule that needs what the log lacks", () => {
  const vars = { POLICIES: { ...POLICIES, one: { algorithm: "concurrency", limit: 1 }, bytes: "1000/s" } };

  test.each([
    [{ key: "body:email" }, "bodies"],
    [{ key: "cookie:session" }, "cookies"],
    [{ key: "bearer" }, "the header authorization"],
    [{ key: "header:X-Api-Key" }, "the header x-api-key"],
    [{ key: "jwt:sub" }, "verified tokens"],
    [{ key: "asn" }, "the ASN"],
    [{ unless: { cookie: { staff: true } } }, "cookies"],
    [{ when: { country: "AQ" } }, "the country"],
    [{ host: "example.com" }, "the host (which --host can give)"],
    [{ exceptResponse: { header: { location: "/home" } } }, "the response's header location"],
    [{ settle: "header:x-cost" }, "the response's header x-cost"],
    [{ policy: "one" }, "durations"],
    [{ policy: "bytes", cost: "response-bytes" }, "the pace at which each download was read"],
    [{ policy: undefined, action: "deny", unless: { verifiedBot: true } }, "verified bots"],
    [{ unless: { verifiedBot: "Search Engine Crawler" } }, "the categories of verified bots"],
    [{ unless: { header: { "x-staff-*": true } } }, "a list of all headers"],
  ])("%j is not judged", async (fields, lacking) => {
    const log = combinedLog([...times(9, { target: "/a" }), { target: "/b" }]);
    const report = await run({ policy: "two", path: "/a", ...fields }, log, vars);
    expect(report.refused).toBe(0);
    expect(report.rules[0].notJudged).toEqual({ requests: 9, lacking: [lacking] });
    expect(textOf(report)).toContain("That leaves out 1 rule that this log cannot judge.");
    expect(textOf(report)).toContain(
      `Rule 0: not judged on 9 requests that it may apply to. The log lacks ${lacking}.`,
    );
  });

  test("may apply only where what the log does have says so", async () => {
    const rule = { policy: "two", when: { query: { do: "diff" } }, unless: { header: { cookie: true } } };
    const report = await run(rule, combinedLog([...times(3, { target: "/?do=diff" }), ...times(5)]));
    expect(report.rules[0].notJudged.requests).toBe(3);
  });

  test("is judged on the lines that have it", async () => {
    const log = combinedLog(times(4)) + caddyLog(times(3, { headers: { "X-Api-Key": "hunter2" } }));
    const report = await run({ policy: "two", key: "header:x-api-key" }, log);
    expect(report.rules[0]).toMatchObject({ allowed: 2, refused: 1, notJudged: { requests: 4 } });
    expect(JSON.stringify(report)).not.toContain("hunter2");
  });
});

describe("addresses that are no visitor's", () => {
  test.each([
    ["172.68.1.1", "a CDN, Cloudflare"],
    ["10.0.0.5", "private addresses"],
  ])("%s is warned of", async (address, warning) => {
    const { warnings } = await run(
      { policy: "two" },
      combinedLog([...times(3000, { address }), ...times(1500)]),
    );
    expect(warnings).toEqual([expect.stringContaining(warning)]);
  });

  test("a trusted proxy is seen through where the log has its header, and warned of elsewhere", async () => {
    const vars = { SETTINGS: { trustedProxy: { from: "10.0.0.0/8" } } };
    const requests = times(3, (at) => ({
      address: "10.0.0.5",
      headers: { "X-Forwarded-For": `192.0.2.${at}` },
    }));
    expect(await run({ policy: "two" }, caddyLog(requests), vars)).toMatchObject({
      refused: 0,
      warnings: [],
    });
    const { warnings } = await run({ policy: "two" }, combinedLog(requests), vars);
    expect(warnings).toEqual([expect.stringContaining("SETTINGS.trustedProxy")]);
  });

  test.each([
    ["203.0.113.9", "203.0.113.0/24"],
    ["172.68.1.1", "172.64.0.0/13"],
  ])("nginx's main behind %s is told what to set, and that sees through it", async (address, range) => {
    const lineFor = (at) => combinedLog([{ address }]).replace("\n", ` "192.0.2.${at}" 0.003\n`);
    const log = times(5, lineFor).join("");
    const { refused, warnings } = await run({ policy: "two" }, log);
    const setting = `SETTINGS.trustedProxy = { from = ["${range}"] }`;
    expect([refused, warnings]).toEqual([3, [expect.stringContaining(setting)]]);
    const vars = { SETTINGS: { trustedProxy: { from: [range] } } };
    expect(await run({ policy: "two" }, log, vars)).toMatchObject({ refused: 0, warnings: [] });
  });

  test("a server that logs the visitor's own address beside the forwarded list is not warned of", async () => {
    const log = combinedLog(times(3)).replaceAll("\n", ' "192.0.2.1, 203.0.113.9"\n');
    expect((await run({ policy: "two" }, log)).warnings).toEqual([]);
  });
});

describe("the cost", () => {
  const NO_MONITOR = { SETTINGS: { monitor: false } };
  const HOUR_MS = 3_600_000;
  const underShipped = async (requests) =>
    (await replay(logsOf(combinedLog(requests)), parseConfig(shippedVars()))).cost;

  /** What some requests add, under the shipped file, to one that came an hour before. */
  async function addedBy(requests) {
    const before = await underShipped([{}]);
    const after = await underShipped([{}, ...requests.map(({ ms = 0 }) => ({ ms: HOUR_MS + ms }))]);
    return { calls: after.calls - before.calls, rows: after.rows - before.rows };
  }

  // Each has one row more than the benchmark sees, as the monitor deletes the minute's row a day later.
  test("a lone request under the shipped file is a call to its key and one to the monitor", async () => {
    expect(await addedBy([{}])).toEqual({ calls: 2, rows: 2 });
  });

  test("so is each page of a visit, with its parts", async () => {
    const pages = times(33, (at) => ({ ms: 5000 * Math.floor(at / 11) }));
    expect(await addedBy(pages)).toEqual({ calls: 6, rows: 4 });
  });

  test("a day of lone requests fits the Free plan only if the monitor's calls do too", async () => {
    const hourOf = (count) =>
      times(count + 1, (at) => ({ ms: (at * HOUR_MS) / count, address: `11.0.${at >> 8}.${at & 255}` }));
    expect((await underShipped(hourOf(2000))).month.fitsFreePlan).toBe(true);
    expect((await underShipped(hourOf(2400))).month.fitsFreePlan).toBe(false);
  });

  test("a lone exact check is two calls, as its alarm fires, and rows for it and the alarm", async () => {
    expect((await run({ policy: "two" }, combinedLog([{}]), NO_MONITOR)).cost).toEqual({
      requests: 1,
      calls: 2,
      rows: 3,
      month: null,
    });
  });

  test("a flood is refused without calls", async () => {
    // These are two grants, the first refusal, and an alarm for when each grant's permit is back.
    expect((await run({ policy: "two" }, combinedLog(times(1000)), NO_MONITOR)).cost).toMatchObject({
      requests: 1000,
      calls: 5,
    });
  });

  test("a month is priced beyond what the plan includes", () => {
    const DAY_MS = 86_400_000;
    expect(costOf(1000, [{ calls: 1000, rows: 1000 }], DAY_MS).month).toEqual({
      dollars: 5,
      averageDay: { requests: 1000, calls: 1000, rows: 1000 },
      fitsFreePlan: true,
    });
    // 60 million of each: $5, and 50 million requests at $0.30, 59 million calls at $0.15 and 10 million rows at $1.
    expect(costOf(2e6, [{ calls: 2e6, rows: 2e6 }], DAY_MS).month).toEqual({
      dollars: 38.85,
      averageDay: { requests: 2e6, calls: 2e6, rows: 2e6 },
      fitsFreePlan: false,
    });
  });
});

test("a log with no request in it says why", async () => {
  await expect(run({ policy: "two" }, combinedLog([{ method: "CONNECT" }]))).rejects.toThrow(
    /No line of the logs is a request.*asks for a tunnel/,
  );
});

test("only the keys that are in use stay in memory", async () => {
  const config = parseConfig({ POLICIES: { site: "60/minute" }, RULES: { policy: "site" } });
  const log = combinedLog(times(5000, (at) => ({ ms: at * 1000, address: `11.0.${at >> 8}.${at & 255}` })));
  let most = 0;
  const replayer = new Replayer(config, () => (most = Math.max(most, replayer.objects.liveKeys)));
  await replayer.replay(logsOf(log).batches);
  expect(most).toBe(60);
});

test("a timeline widens its bars to fit, and loses no request", () => {
  const timeline = new Timeline(10);
  for (let at = 0; at < 3000; at++) timeline.add(START_MS + at * 1000, 1, 0);
  expect(timeline.barMs).toBe(300_000);
  expect(timeline.bars.map(({ allowed }) => allowed)).toEqual(Array(10).fill(300));
  timeline.add(0, 0, 1);
  expect(timeline.bars.length).toBeLessThanOrEqual(10);
  expect([timeline.bars[0].refused, timeline.bars.at(-1).allowed]).toEqual([1, 3000]);
});

test.each([
  [true, 200, ["\r\x1b[KReplaying: 3,000 lines, 75%", "\r\x1b[K"]],
  [false, 2000, ["Replaying: 3,000 lines, 75%\n"]],
  [true, 1, []],
])("progress shows only on a long run (terminal: %s, %i ms a batch)", async (isTTY, batchMs, shown) => {
  const reading = { lines: 0, readBytes: 0, totalBytes: 4 };
  const batches = (async function* () {
    while (reading.readBytes < 4) {
      reading.lines = ++reading.readBytes * 1000;
      yield [];
    }
  })();
  const written = [];
  const output = { isTTY, write: (text) => text && written.push(text) };
  vi.spyOn(process, "stderr", "get").mockReturnValue(output);
  vi.spyOn(performance, "now").mockImplementation(() => reading.readBytes * batchMs);
  onTestFinished(() => vi.restoreAllMocks());
  const watched = withProgress({ reading, batches }, "Replaying");
  for await (const batch of watched.batches) expect(batch).toEqual([]);
  expect(written).toEqual(shown);
});

test("under a table of origins, only a logged host can be unknown, and only that can be a key", async () => {
  const ORIGIN = { "a.example": "zone", "b.example": "zone" };
  const lines = String(combinedLog(times(3, {})))
    .trim()
    .split("\n");
  const on = (host) => lines.map((line) => `${host} ${line}\n`).join("");
  const rule = { policy: "two", key: "host" };
  expect(await run(rule, on("a.example") + on("B.example:443") + on("c.example"), { ORIGIN })).toMatchObject({
    allowed: 4,
    rejected: 3,
    warnings: ["ORIGIN has no entry for c.example, so those requests are rejected with 404."],
    policies: { two: { topRefused: [{ key: "host:a.example" }, { key: "host:b.example" }] } },
  });
  expect(await run(rule, lines.join("\n"), { ORIGIN })).toMatchObject({
    allowed: 3,
    rules: [{ notJudged: { requests: 3, lacking: ["the host (which --host can give)"] } }],
  });
});

test.each([
  ["Cloudflare", "172.70.1.1", "203.0.113.9", "203.0.113.9"],
  ["a tunnel", "127.0.0.1", "203.0.113.9", "203.0.113.9"],
  ["anybody else", "192.0.2.1", "203.0.113.9", "192.0.2.1"],
  ["Cloudflare, with no address", "172.70.1.1", "nobody", "172.70.1.1"],
])("CF-Connecting-IP from %s", async (_who, remote_addr, http_cf_connecting_ip, visitor) => {
  const line = JSON.stringify({
    remote_addr,
    http_cf_connecting_ip,
    msec: START_MS,
    request: "GET / HTTP/1.1",
  });
  const { topRefused } = await run({ policy: "two" }, `${line}\n`.repeat(3));
  expect(topRefused).toMatchObject([{ key: `ip:${visitor}` }]);
});

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Random } from "../../../sim/random.ts";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { packer, unpacker } from "../../../src/cli/logs/packed.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { replay } from "../../../src/cli/replay/replay.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { caddyLog, combinedLog, folderWith, times } from "../../support/access-log.ts";
import { builtCommand, weir } from "../run.ts";

const NAMES = { headers: ["a"], responseHeaders: ["b"] };
const entryOf = (at, text) => ({
  atMs: at,
  durationMs: [undefined, 0, 0.5][at % 3],
  address: `192.0.2.${at % 5}`,
  method: "GET",
  target: `/${text}`,
  status: at % 2 ? 200 : undefined,
  network: { asn: at % 4 },
  headers: { get: () => [undefined, null, "", text][at % 4] },
  responseHeaders: { get: () => text },
});
const plain = (entry) => ({
  ...entry,
  headers: entry.headers.get("a"),
  responseHeaders: entry.responseHeaders.get("b"),
});

test("entries come out as they were packed, also after the list of texts has started afresh", () => {
  const [pack, unpack] = [packer(NAMES), unpacker(NAMES)];
  const firstPlaces = times(6, (batch) => {
    const entries = times(300, (at) => entryOf(at, `${(at + batch * 200) % 700}`.padEnd(4000, "é")));
    const packed = structuredClone(pack(entries));
    expect([...unpack(packed)].flat().map(plain)).toEqual(entries.map(plain));
    return packed.firstPlace;
  });
  expect(new Set(firstPlaces.slice(1).map(Math.sign))).toEqual(new Set([0, 1]));
});

test("a header that was not packed is never taken for absent", () => {
  const [[entry]] = unpacker(NAMES)(packer(NAMES)([entryOf(0, "")]));
  expect(() => entry.headers.get("b")).toThrow("not asked for the header b");
});

test("the command reports what a replay in one process does, whatever the rules read", async () => {
  const vars = {
    SETTINGS: { trustedProxy: { from: "192.0.2.1", header: "X-Real-IP" } },
    POLICIES: { few: "5/hour", slots: { algorithm: "concurrency", limit: 1 } },
    RULES: [
      { policy: "few", method: "POST", key: "header:X-Api-Key", settle: "header:X-Cost" },
      { policy: "few", key: ["cookie:id", "host"], exceptResponse: { header: { "Set-Cookie": "in=*" } } },
      { policy: "few", key: "bearer", unless: { header: { "User-Agent": "curl*" } } },
      { policy: "slots", path: "/slow" },
    ],
  };
  const random = new Random(1);
  const some = (all) => Object.fromEntries(Object.entries(all).filter(() => random.chance(0.4)));
  const requests = times(600, (at) => ({
    ms: at * 100,
    durationMs: random.upTo(900),
    address: random.pick(["192.0.2.1", "192.0.2.2", "2001:db8::1", "240.0.0.1"]),
    method: random.pick(["GET", "POST", "OPTIONS"]),
    host: random.pick(["a.example", "b.example"]),
    target: random.pick(["/", "/slow"]),
    headers: some({
      "X-Real-IP": `203.0.113.${at % 3}`,
      "X-Api-Key": `key${at % 3}`,
      "X-HTTP-Method-Override": "POST",
      "Access-Control-Request-Method": "PUT",
      Origin: "https://c.example",
      Cookie: `id=${at % 3}`,
      Authorization: "Bearer abc",
    }),
    responseHeaders: some({ "X-Cost": "2", "Set-Cookie": "in=1" }),
  }));
  const at = folderWith({ "wrangler.json": JSON.stringify({ vars }), log: caddyLog(requests) });
  const { stdout, stderr } = await weir(["replay", "log", "--json"], { cwd: at() });
  const here = await replay(readLogs(findFiles([at("log")])), parseConfig(vars));
  expect([stderr, JSON.parse(stdout)]).toEqual(["", here]);
  expect(here.rules.map(({ refused }) => refused > 0)).toEqual(times(4, true));
});

test("a log may be a descriptor that the shell has opened", async () => {
  const at = folderWith({
    "wrangler.toml": '[vars]\nPOLICIES = { two = "2/hour" }',
    log: combinedLog(times(3)),
  });
  const args = [
    "-c",
    '"$0" "$1" replay --json <(cat log) /dev/fd/3 3<log',
    process.execPath,
    await builtCommand(),
  ];
  const { stdout } = await promisify(execFile)("bash", args, { cwd: at() });
  expect(JSON.parse(stdout).allowed).toBe(6);
});

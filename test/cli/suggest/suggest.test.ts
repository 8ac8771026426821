import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../../harness/bundle.ts";
import { Random } from "../../../sim/random.ts";
import { tomlOf } from "../../../src/cli/suggest/toml.ts";
import { parseConfig } from "../../../src/config/config.ts";
import { caddyLog, combinedLog, folderWith, times } from "../../support/access-log.ts";
import { weir } from "../run.ts";
import { run } from "./support.ts";

/** Over two hours, each of 200 visitors loads a page of up to `parts` parts, and some log in. */
function visitors(parts = 30) {
  const random = new Random(3);
  return times(200, (visitor) => {
    const visit = { ms: random.integer(0, 7200) * 1000, address: `198.51.100.${visitor}` };
    return [
      ...times(random.integer(1, parts), (part) => ({ ...visit, target: `/static/${part}.css` })),
      ...times(random.pick([0, 0, 1, 3]), { ...visit, method: "POST", target: "/login" }),
    ];
  }).flat();
}

const hammering = (addresses, request, count = 300) =>
  times(addresses, (at) =>
    times(count, (second) => ({ ms: second * 2000, address: `203.0.113.${at}`, ...request })),
  ).flat();
const GUESSING = hammering(3, { method: "POST", target: "//Login/?next=/", status: 401 });

test("a path that a few addresses hammer gets a rule that refuses only them", async () => {
  const { vars, proposals, warnings } = await run([...visitors(), ...GUESSING]);
  expect(vars).toEqual({
    POLICIES: {
      site: { limit: 60, period: "1m", burst: 100, overdraft: 50 },
      login: { algorithm: "sliding-window", limit: 10, period: "15m" },
    },
    RULES: [
      { name: "site", policy: "site" },
      { name: "login", method: "POST", path: "/login", policy: "login" },
    ],
  });
  expect(proposals).toMatchObject([{ refused: 0 }, { refused: 870, refusedAddresses: 3 }]);
  expect(proposals[1].topRefused[0]).toMatchObject({ address: "203.0.113.0", refused: 290, status: "401" });
  expect(warnings).toEqual([]);
});

test("the site's limit leaves heavy pages alone, and stops a scraper", async () => {
  const scraping = times(4000, (at) => ({ ms: at * 20, address: "203.0.113.9", target: `/item/${at}` }));
  const { proposals } = await run([...visitors(180), ...scraping]);
  expect(proposals).toMatchObject([{ policy: { burst: 400 }, topRefused: [{ address: "203.0.113.9" }] }]);
});

test("each proposal's effect is its own, whether or not the others are kept", async () => {
  const { proposals } = await run([
    ...visitors(),
    ...times(300, { ms: 0, address: "203.0.113.9", target: "/" }),
  ]);
  expect(proposals).toMatchObject([{ refused: 200 }, { refused: 240 }]);
});

test("a path that many addresses poll gets a warning and no rule", async () => {
  const { proposals, warnings } = await run([
    ...visitors(),
    ...hammering(60, { method: "POST", target: "/beat" }, 40),
  ]);
  expect(proposals).toHaveLength(1);
  expect(warnings).toEqual([expect.stringContaining("POST /beat gets no rule: 60 addresses")]);
});

test.each(["/", "/a*b/:id/(x)/{y}", "/caf%C3%A9/%22%0A%23", "/100%", "/[...all]/$id", "/a.+|b,/c", "/7"])(
  "the rule for %s is valid, and matches that path alone",
  async (target) => {
    const { vars, proposals } = await run([...visitors(), ...hammering(1, { method: "POST", target })]);
    expect(parseConfig(vars).doubts).toEqual([]);
    expect(proposals[1]).toMatchObject({ requests: 300, refused: 290 });
  },
);

test("what no rule could apply to gets none", async () => {
  const requests = [
    ...hammering(1, { method: "OPTIONS", target: "*" }),
    ...hammering(1, { method: "POST", target: "/_weir/v1/check" }),
    ...hammering(1, { method: "DEBUG" }),
    ...hammering(1, { method: "POST", address: "192.0.2.9" }),
  ];
  const { proposals } = await run([...visitors(), ...requests], { SETTINGS: { allow: "192.0.2.9" } });
  expect(proposals).toHaveLength(1);
});

test.each([
  ["Cloudflare's ranges", (at) => ({ address: `162.158.0.${at % 200}` })],
  ["many user agents", (at) => ({ address: `192.0.2.${at % 5}`, userAgent: `Browser/${at}` })],
])("a CDN is known by %s", async (_sign, from) => {
  const { warnings } = await run(visitors().map((request, at) => ({ ...request, ...from(at) })));
  expect(warnings).toEqual([expect.stringContaining("CDN")]);
});

test.each([
  ["covers only 10m", () => visitors().map((request, at) => ({ ...request, ms: (at % 601) * 1000 }))],
  ["has only 300 requests", () => times(300, (at) => ({ ms: at * 60_000, address: `192.0.2.${at % 50}` }))],
])("a log that %s is too short to judge by", async (lack, requests) => {
  expect(tomlOf(await run(requests()))).toContain(
    `# Warning: This log is too short to judge by: it ${lack}.`,
  );
});

test("a user agent cannot break out of its comment", async () => {
  const userAgent = 'x\n[[vars.RULES]]\naction = "allow"';
  const toml = tomlOf(await run(hammering(1, { method: "POST", userAgent }), {}, caddyLog));
  expect(toml).toMatch(/^#.*x\\x0a\[\[vars.RULES\]\]/m);
  expect(toml).not.toMatch(/^action/m);
});

test("the command's output is valid by itself, and at the end of the shipped file", async () => {
  const stdin = combinedLog([
    ...visitors(),
    ...GUESSING,
    ...hammering(1, { method: "POST", target: "/api" }),
  ]);
  const at = folderWith({
    "vars.toml": readFileSync(join(ROOT, "wrangler.toml"), "utf8").match(/\[vars\].*(?=# Weir logs)/s)[0],
  });
  const temporary = folderWith({})();
  const { stdout } = await weir(["suggest", "-c", "vars.toml"], {
    cwd: at(),
    stdin,
    env: { TMPDIR: temporary },
  });
  expect(stdout).toContain("[vars.POLICIES.api-2]");
  expect(readdirSync(temporary)).toEqual([]);

  for (const name of ["alone.toml", "vars.toml"]) {
    appendFileSync(at(name), stdout);
    expect(await weir(["check", "-c", name], { cwd: at() })).toMatchObject({ exitCode: 0 });
    const replayed = await weir(["replay", "-c", name, "--json"], { cwd: at(), stdin });
    expect(JSON.parse(replayed.stdout).policies.login.refused).toBe(870);
  }
});

test("its output can be sent to the wrangler.toml of a new project, which the shell has made already", async () => {
  const at = folderWith({ "wrangler.toml": "", log: combinedLog(GUESSING.toSorted((a, b) => a.ms - b.ms)) });
  expect(await weir(["suggest", "log"], { cwd: at() })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("[vars.POLICIES.site]"),
  });
});

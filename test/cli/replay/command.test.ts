import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { caddyLog, combinedLog, folderWith, times } from "../../support/access-log.ts";
import { weir } from "../run.ts";

const CONFIG = '[vars]\nPOLICIES = { two = "2/hour" }\nRULES = [{ policy = "two" }]\n';

test("rotated files and standard input are replayed under the project's rules", async () => {
  const at = folderWith({
    "wrangler.toml": CONFIG,
    "access.log": `${combinedLog([{ ms: 2000, target: "/newest" }])}not a request\n`,
    "access.log.2.gz": gzipSync(combinedLog([{}])),
  });
  const stdin = combinedLog([{ ms: 1000 }]);
  const { stdout, stderr } = await weir(["replay", "access.log", "-", "access.log.2.gz", "--json"], {
    cwd: at(),
    stdin,
  });
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toMatchObject({
    lines: 4,
    skipped: 1,
    allowed: 2,
    refused: 1,
    policies: { two: { allowed: 2, refused: 1 } },
    topRefused: [{ key: "ip:192.0.2.1", count: 1, paths: [{ path: "/newest" }] }],
  });
});

test("text from the log stays text in the terminal", async () => {
  const stdin = `${caddyLog(times(3, { target: "/\x1b[2J\u202e" }))}\x1b]0;title\x07\n`;
  const { stdout } = await weir(["replay"], { cwd: folderWith({ "wrangler.toml": CONFIG })(), stdin });
  expect(stdout).toContain("2 allowed, 1 refused (33%)");
  expect(stdout).toContain("allowed │███│\n  refused │▄▄▄│");
  expect(stdout).toContain("\\x1b]0;title");
  expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});

test("--host gives rules a host, however it is typed", async () => {
  const at = folderWith({ "wrangler.toml": CONFIG.replace("{ policy", '{ host = "example.com", policy') });
  const args = ["replay", "--json", "--host", "https://Example.com:8443/"];
  const { stdout } = await weir(args, { cwd: at(), stdin: combinedLog(times(3)) });
  expect(JSON.parse(stdout).refused).toBe(1);
});

test.each(["replay", "suggest"])("%s reads the format that --log-format gives", async (command) => {
  const options = { cwd: folderWith({ "wrangler.toml": CONFIG })(), stdin: "1767614400.5|192.0.2.1|GET|/\n" };
  const withFormat = (format) => weir([command, "--json", "--log-format", format], options);
  const { stdout } = await withFormat("$msec|$remote_addr|$request_method|$request_uri");
  expect(JSON.parse(stdout)).toMatchObject({ lines: 1, skipped: 0 });
  const { stderr, exitCode } = await withFormat("$msec|$request");
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("it lacks the visitor's address")]);
});

test("--html does not write over a log", async () => {
  const log = combinedLog([{}]);
  const at = folderWith({ "wrangler.toml": CONFIG, "a.log": log, "b.log": log });
  const { stderr, exitCode } = await weir(["replay", "--html", "a.log", "b.log"], { cwd: at() });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("a.log exists and is no .html file")]);
  expect(readFileSync(at("a.log"), "utf8")).toBe(log);
});

test("a file that is no log gets a message that names the formats", async () => {
  const { stderr, exitCode } = await weir(["replay", "wrangler.toml"], {
    cwd: folderWith({ "wrangler.toml": CONFIG })(),
  });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/nginx.*Caddy.*Logpush/s);
});

import { expect, test } from "vitest";
import { expectNothingLeft, npm, pidsOf, WORKERD } from "./npm-run.ts";

test("the demo prints a dashboard and a token, gives it mixed traffic and a storm to show, and stops on Ctrl-C", async () => {
  const demo = npm("demo", []);
  await expect.poll(() => demo.output, { timeout: 50_000 }).toContain("Ctrl-C");
  const [, url, token] = /Dashboard: +(\S+)\nAdmin token: (\S+)/.exec(demo.output);
  expect(await (await fetch(url)).text()).toContain("<title>Weir</title>");

  const init = { method: "POST", headers: { Authorization: `Bearer ${token}` } };
  const stats = async () => (await fetch(new URL("/_weir/v1/stats", url), init)).json();
  await expect.poll(stats, { timeout: 30_000, interval: 500 }).toMatchObject({
    topAddresses: expect.toSatisfy((list) => list.length >= 12 && list[0].address === "203.0.113.66"),
    topRefused: [{ key: "ip:203.0.113.66" }, { key: expect.stringContaining("body:email") }],
    topWouldRefuse: expect.toSatisfy((list) => list.length > 0),
  });

  // No visitor of the demo has this address, so its own guesses are what gets it refused.
  const guess = { method: "POST", headers: { "CF-Connecting-IP": "192.0.2.1" }, body: '{"email":"a@b.c"}' };
  const login = async () => (await fetch(new URL("/login", url), guess)).status;
  await expect.poll(login, { timeout: 10_000 }).toBe(429);

  const inCalm = /^calm +regulars: +(\d+) of +\1 pages/m;
  const inStorm = /^STORM regulars: +[1-9]\d* of .* [1-9]\d* turned away/m;
  await expect.poll(() => demo.output, { timeout: 60_000 }).toMatch(inStorm);
  expect(demo.output).toMatch(inCalm);
  const site = /The site: +(\S+)/.exec(demo.output)[1];
  const browse = async (address) => {
    const headers = { Accept: "text/html", "CF-Connecting-IP": address };
    const response = await fetch(site, { headers });
    await response.arrayBuffer();
    return [response.status, response.headers.has("Refresh")];
  };
  let visits = 0;
  await expect
    .poll(() => browse(`192.0.2.${++visits}`), { timeout: 20_000, interval: 200 })
    .toEqual([503, true]);

  // One is wrangler's proxy, and the other runs the Worker. Any more would be orphans.
  expect(await pidsOf(demo, WORKERD)).toHaveLength(2);

  // The signal comes only to the script, which has to end what it started.
  process.kill((await pidsOf(demo, "scripts/demo.ts")).at(-1), "SIGINT");
  await expectNothingLeft(demo);
}, 150_000);

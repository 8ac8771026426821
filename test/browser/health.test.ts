import { request as send } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { weir } from "../../harness/runtime.ts";
import { useStage } from "./stage.ts";

const varsOf = (ORIGIN, site = "1000/day") => ({
  ORIGIN,
  POLICIES: {
    site,
    logins: "50/hour",
    "by-address": { limit: 1, period: "1d", shadow: true },
    "by-user": { limit: 1, period: "1d", shadow: true },
  },
  RULES: [
    { name: "pages", policy: "site" },
    { name: "login", policy: "logins", path: "/login", countStatus: 401 },
    { name: "mistyped", policy: "site", path: "/serach" },
    { policy: "By-Address", path: "/search" },
    { policy: "by-user", path: "/search", key: "query:user" },
  ],
  SETTINGS: { timeout: "30s" },
});

const stage = useStage((origin) => [weir(varsOf(origin))]);
const { open, flood, call } = stage;

test("the origin's errors and latency are beside the traffic, and an outage raises a banner", async () => {
  await flood(4, "192.0.2.7", "/", { headers: { "X-Wait-Ms": "300" } });
  const { faults, shows, lacks } = await open();
  await shows("#origin", /Answered 4\s+Errors 0 \(0%\)\s+Median (\d{3} ms|[\d.]+ s)/);
  await lacks(".banners", /origin/);
  await flood(12, "192.0.2.7", "/", { headers: { "X-Status": "503" } });
  await shows(".banners", /The origin is failing.*12 got a 5xx/);
  await shows("#origin", /Errors 12 \(75%\)/);
  expect(faults).toEqual([]);
});

test("a rule that never matches and a login rule that gives every attempt back are pointed out", async () => {
  await flood(12, "192.0.2.8", "/login");
  const { shows, lacks } = await open();
  await shows("#rules li:nth-child(2)", /All 12 attempts of the last 15m were given back.*Matched 12/s);
  await shows("#rules li:nth-child(3)", /mistyped.*No match in 15m/s);
  await flood(1, "192.0.2.8", "/login", { headers: { "X-Status": "401" } });
  await lacks("#rules", /given back/);
});

test("two shadow policies that would refuse one request are both listed, and marked everywhere", async () => {
  await flood(3, "192.0.2.9", "/search?user=pat");
  const { button, enter, shows } = await open();
  await shows("#would-refuse", /ip:192.0.2.9\s+by-address\s+2/);
  await shows("#would-refuse", /query:user:\w+\s+by-user\s+2/);
  await button("ip:192.0.2.9", "#would-refuse").click();
  await enter("Path or URL", "/search?user=pat");
  for (const panel of ["#key", "#explain", "#policies", "#rules"]) await shows(panel, /by-address\s*Shadow/);
  await shows("#traffic select", /by-user \(shadow\)/);
});

test("on the 24 h view the page follows a ban and a deploy, and says so when Weir stalls or stops", async () => {
  // The runtime has another port after a restart, and the page must keep its address.
  let [target, isStalled] = [stage.runtime.url, false];
  const relay = await startOrigin((request, response) => {
    if (isStalled) return;
    const { method, headers, url } = request;
    const upstream = send(target + url, { method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  onTestFinished(() => relay.stop());

  const { button, shows, lookUp } = await open({ url: relay.url });
  await lookUp("ada");
  await button("24h").click();
  await shows(".overview", /Requests per 15 min.*The counts are as of/s);
  await call("ban", { address: "192.0.2.66", duration: "1h" });
  await call("set-policy", { policy: "site", change: { burst: 5 } });
  await shows("#bans", /192.0.2.66/);
  await shows(".banners", /site is changed for everybody/);

  isStalled = true;
  await shows(".status", /^Not live$/);
  await shows("#key", /Not live since/);
  isStalled = false;
  await stage.runtime.kill();
  relay.server.closeAllConnections();
  await shows(".banners", /Not live since.*could not be reached\./);

  await stage.runtime.restart([await weir(varsOf(stage.origin.url, "7/month"))]);
  target = stage.runtime.url;
  await shows("#policies", /site 7 per month/);
  await shows(".banners", /A change to site does not apply.*burst/);
  await shows(".status", /^Live$/);
});

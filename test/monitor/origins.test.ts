import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { Tally } from "../../src/monitor/tally.ts";
import { useControlledClock } from "../support/clock.ts";
import { newSite } from "./support.ts";

const clock = useControlledClock();
const TABLE = { "a.example": "zone", "*": "zone" };
const { alerts } = parseConfig({}).settings;

/** A report of so many failed calls to each origin. */
function failing(counts) {
  const tally = new Tally(8);
  for (const [name, count] of Object.entries(counts)) {
    tally.ofOrigin(name).requests = count;
    tally.ofOrigin(name).responses["5xx"] = count;
  }
  return { summary: tally.summary(), revision: 0, alerts };
}

test("each origin's counts and alerts outlive a crash, and go with its entry", async () => {
  const { monitor, front } = newSite({ origin: TABLE });
  for (let atS = 0; atS < 200; atS += 10) {
    clock.set(atS * 1000);
    await monitor.stub().report(failing({ "a.example": 10 }));
  }
  await front().metrics();
  await monitor.crash();
  // This is also what a Worker sends that knows of only one origin.
  await monitor.stub().report(failing({ "*": 3 }));

  for (const duration of ["15m", "1h"]) {
    const stats = await front().call("stats", { duration });
    expect(stats).toMatchObject({
      origin: { errors: 203 },
      origins: [
        { name: "a.example", errors: 200 },
        { name: "*", errors: 3 },
      ],
      alerts: [{ condition: "originErrors", origin: "a.example" }],
    });
    expect(stats.series.at(-1).origins.map(({ name }) => name)).toEqual(["a.example", "*"]);
  }
  expect(
    (await front().metrics()).split("\n").filter((line) => /^weir.*(5xx|originErrors)/.test(line)),
  ).toEqual([
    'weir_origin_responses_total{origin="a.example",class="5xx"} 200',
    'weir_origin_responses_total{origin="*",class="5xx"} 3',
    'weir_alert_holding{origin="a.example",condition="originErrors"} 1',
    'weir_alert_holding{origin="*",condition="originErrors"} 0',
  ]);

  const lone = front({ origin: "zone" });
  const stats = await lone.call("stats");
  expect([stats.origins, stats.alerts, stats.origin.errors]).toEqual([undefined, [], 203]);
  expect(await lone.metrics()).toContain('weir_origin_responses_total{class="5xx"} 203');
});

test("the share that is turned away is of that origin's own requests", async () => {
  const { monitor, front } = newSite({ origin: TABLE, settings: { overload: true } });
  const tally = new Tally(8);
  const busy = { rank: "newcomer", isShadow: false };
  for (let done = 0; done < 1000; done++)
    tally.count([], done < 10 ? { origin: { name: "a.example" }, busy } : {});
  const notes = { notes: { asked: 980, cached: 0 }, otherNotes: [["a.example", { asked: 20, cached: 0 }]] };
  for (let atS = 0; atS < 90; atS += 5) {
    clock.set(atS * 1000);
    await monitor.stub().report({ summary: tally.summary(), revision: 0, alerts, ...notes });
  }
  expect((await front().call("stats")).alerts).toMatchObject([
    { condition: "overloaded", origin: "a.example", share: 0.5 },
  ]);
});

test("a site with one origin stores no list of origins", async () => {
  const { monitor } = newSite();
  await monitor.stub().report(failing({ "*": 3 }));
  expect(JSON.stringify(await monitor.rows())).toMatch(/^(?!.*"(origins|others)").*"5xx":3/);
});

import * as v from "valibot";
import { expect, test } from "vitest";
import { formatStats } from "../../src/cli/remote/stats.ts";
import { parseConfig } from "../../src/config/config.ts";
import { stateHistory } from "../../src/monitor/stats.ts";
import { Tally } from "../../src/monitor/tally.ts";
import { statsAnswer } from "../../src/operations/monitor.ts";

const FULL = { fullSinceMs: Date.UTC(2100, 0, 1), inFlight: 12, delayMs: 1840, shadow: false };

/** What the command prints after requests of these ranks were turned away. */
function printed(overload, status?, ranks = []) {
  const tally = new Tally(8);
  for (const rank of ranks) tally.count([], { busy: { rank, isShadow: status.shadow } });
  const history = { summary: tally.summary(), stepMs: 10_000, series: [], alerts: [], overload: status };
  const stats = stateHistory(history, parseConfig({ SETTINGS: { overload } }));
  return formatStats(v.parse(statsAnswer, { ...stats, bans: [], brake: null, changes: [] }), 60_000);
}

test("stats begins with a full origin, and says who is turned away and who was", () => {
  expect(printed(true, { ...FULL, turningAway: "newcomer" }, ["last", "newcomer", "newcomer"])).toBe(
    `The origin has been full since 2100-01-01 00:00:00 UTC. It has 12 requests in hand, and answers 1.8 s later than usual.
Some newcomers are being turned away. Visitors who are already in are served, and so are those who have waited.

In the last 1m: 0 allowed, 3 refused (100%). Counts take a few seconds to arrive.
Turned away: newcomers (2), heavy clients or priority "last" (1).

Why refused                     Refusals
turned away from a full origin         3

No ban, brake or change of a policy is in force.`,
  );
});

test("in shadow mode stats never says that anybody is turned away", () => {
  const text = printed({ shadow: true }, { ...FULL, turningAway: "regular", shadow: true }, ["regular"]);
  expect(text.split("\n").filter((line) => /turned away/i.test(line))).toEqual([
    "All newcomers, and even some visitors who are already in, would be turned away, but shadow mode lets everybody through.",
    "Would have been turned away: regulars (1).",
  ]);
});

test("a calm origin gets one line, and none with overload control off", () => {
  expect(printed(true)).toBe(`The origin is not full. It has 0 requests in hand.\n\n${printed(false)}`);
  expect(printed(false)).not.toContain("origin");
});

test("several origins each get their load, their alerts and a row", () => {
  const tally = new Tally(8);
  tally.count([], { origin: { name: "a.example" }, busy: { rank: "newcomer", isShadow: false } });
  Object.assign(tally.ofOrigin("*"), { requests: 4 }).responses["5xx"] = 4;
  const history = {
    summary: tally.summary(),
    stepMs: 10_000,
    series: [],
    alerts: [{ condition: "originErrors", sinceMs: FULL.fullSinceMs, share: 1 }],
    overloads: [["a.example", { ...FULL, turningAway: "newcomer" }]],
  };
  const config = parseConfig({ ORIGIN: { "a.example": "zone", "*": "zone" }, SETTINGS: { overload: true } });
  const stats = v.parse(statsAnswer, {
    ...stateHistory(history, config),
    bans: [],
    brake: null,
    changes: [],
  });
  expect(formatStats(stats, 60_000)).toMatch(
    /^Alert for other hosts since.*origin of a\.example has been full.*origin of other hosts is not full.*^a\.example +0 +0 +0 +1\s+^other hosts +4 +4 +0 +0/ms,
  );
});

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { Random } from "../../sim/random.ts";
import { plainHost } from "../../src/limiter/host.ts";
import { Controller } from "../../src/overload/controller/controller.ts";
import { Gate } from "../../src/overload/gate.ts";
import { placeOf } from "../../src/overload/places.ts";
import type { LoadReport } from "../../src/overload/protocol.ts";
import type { RequestFacts } from "../../src/rules/request.ts";
import type { Forwarding } from "../../src/rules/route.ts";

const SETTINGS = { maxDelayMs: 500, shadow: false };
const MILLION = 1_000_000;
/** Keeping even one number for each of a million would take more than this. */
const MAX_BYTES = 3_000_000;

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;

function heapBytes(): number {
  collect();
  return process.memoryUsage().heapUsed;
}

/** Numbers in a path make no new kind, so each digit is written as a letter. */
const DIGITS = Array.from({ length: 1000 }, (_, number) =>
  String(1000 + number).replace(/\d/g, (digit) => "abcdefghij".charAt(Number(digit))),
);
const wordOf = (number: number) => `${DIGITS[number % 1000]}${DIGITS[Math.floor(number / 1000) % 1000]}`;

describe.each([
  { day: "on a calm day", isStorm: false },
  { day: "in a storm", isStorm: true },
])("a million addresses, paths and kinds $day", ({ isStorm }) => {
  it("take little of a gate's memory", async () => {
    let nowMs = 0;
    const gate = new Gate(
      plainHost({ now: () => nowMs, after: () => () => {} }, new Random(1).next),
      SETTINGS,
    );
    const facts = { method: "GET", headers: new Map() } as unknown as RequestFacts;
    const cutoff = isStorm ? { place: placeOf("newcomer", 2 ** 31), heavy: [] } : undefined;
    let turnedAway = 0;
    const before = heapBytes();
    for (; nowMs < MILLION; nowMs++) {
      if (nowMs % 1000 === 0)
        gate.hear({ secret: "s", lateAfterMs: gate.report().calls.map(({ kind }) => [kind, 500]), cutoff });
      const pathname = `/${wordOf(nowMs)}`;
      const route = { url: { pathname, href: pathname }, visitor: { group: pathname } } as Forwarding;
      const turn = await gate.screen(route, facts);
      gate.count(turn);
      if (turn.behind) turnedAway++;
      else {
        const call = gate.watch.begin(turn);
        // Some visitors leave, and their calls never end.
        if (nowMs % 10 > 0) gate.end(turn, call, { status: 200, isCached: nowMs % 10 === 1 });
      }
    }
    expect(heapBytes() - before).toBeLessThan(MAX_BYTES);
    expect(turnedAway > 0).toBe(isStorm);
    expect(gate.report().sent).toBeGreaterThan(0);
  });

  it("take little of the controller's", () => {
    const controller = new Controller(SETTINGS, 0);
    const [size, everyMs] = [50, 0.5];
    const before = heapBytes();
    for (let first = 0; first < MILLION; first += size) {
      const visitors = Array.from({ length: size }, (_, at) => first + at);
      const report: LoadReport = {
        settings: { ...SETTINGS, maxInFlight: 1000 },
        busyMs: isStorm ? 100 * size : size / 10,
        spanMs: 500,
        isolate: (first / size) % 500,
        underWay: 1,
        lingering: 0,
        sent: size,
        served: size,
        // A tenth of them also make a call of a new kind. Keeping those would break the bound too.
        calls: visitors.slice(0, 5).map((visitor) => ({
          kind: `GET /${visitor}`,
          path: visitor,
          visitor,
          ageMs: 200,
          durationMs: 100,
        })),
        demand: [
          { work: 3 * size, samples: visitors.map((visitor) => [placeOf("newcomer", visitor), visitor]) },
        ],
      };
      controller.hear(report, (first / size) * everyMs);
    }
    expect(heapBytes() - before).toBeLessThan(MAX_BYTES);
    expect(controller.status((MILLION / size) * everyMs)?.turningAway).toBe(isStorm ? "newcomer" : null);
  });
});

it("a gate's samples keep no request's body", async () => {
  const gate = new Gate(plainHost({ now: () => 0, after: () => () => {} }, new Random(1).next), SETTINGS);
  const facts = { method: "POST", headers: new Map() } as unknown as RequestFacts;
  const before = heapBytes();
  for (let count = 0; count < 30; count++) {
    const request = { body: Array(100_000).fill(count) };
    const route = {
      url: { pathname: "/login" },
      visitor: { group: `${count}` },
      request: { facts, ...request },
    };
    const turn = await gate.screen(route as unknown as Forwarding, facts);
    gate.count(turn);
    gate.end(turn, gate.watch.begin(turn), { status: 200 });
  }
  expect(heapBytes() - before).toBeLessThan(MAX_BYTES);
  expect(gate.report().sent).toBe(30);
});

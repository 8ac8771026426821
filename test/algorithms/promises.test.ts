import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { endTimesMs, forgetIdle } from "../../src/engine/forget.ts";
import { costOf, histories, play } from "../support/histories.ts";
import { Key } from "../support/key.ts";

const holds = (arbitrary, property) =>
  fc.assert(fc.property(arbitrary, property), { seed: 20261225, numRuns: 250 });

const TRAFFIC = ["check", "reserve", "ride", "pass", "refund"];
const EVERYTHING = [...TRAFFIC, "changeLimit", "changeRate", "cleanUp"];

/** Whether `permits`, from `first` to `last` inclusive, are within what the loosest of `rates` promises. */
function isWithinLimit(rates, permits, first, last) {
  const most = (field) => Math.max(...rates.map((rate) => rate[field]));
  const { algorithm, periodMs, maxBurstMs, warmupMs } = rates[0];
  // A reservation's wait is rounded up, which can bring it a millisecond nearer to the next grant.
  const spanMs = last.usedAtMs - first.usedAtMs + (first.waitMs > 0 ? 1 : 0);
  if (algorithm === "token-bucket") {
    return BigInt(permits - most("burst")) * BigInt(periodMs) <= BigInt(spanMs) * BigInt(most("limit"));
  }
  if (algorithm === "smooth") {
    const earned = ((spanMs + (warmupMs ? 0 : maxBurstMs)) * most("limit")) / periodMs;
    return permits - last.held <= earned * (1 + 1e-12) + 0.001;
  }
  const isOneWindow =
    algorithm === "sliding-window"
      ? last.usedAtMs - first.usedAtMs < periodMs
      : Math.floor(last.usedAtMs / periodMs) === Math.floor(first.usedAtMs / periodMs);
  return !isOneWindow || permits <= most("limit");
}

function expectWithinLimit(checks, usedAtMsOf) {
  const grants = checks
    .filter(({ held }) => held > 0)
    .map((grant) => ({ ...grant, usedAtMs: usedAtMsOf(grant) }))
    .sort((a, b) => a.usedAtMs - b.usedAtMs);
  const rates = [...new Set(checks.flatMap(({ rate, ratesSeen = [] }) => [rate, ...ratesSeen]))];
  for (const [index, first] of grants.entries()) {
    let permits = 0;
    for (const last of grants.slice(index)) {
      permits += last.held;
      if (!isWithinLimit(rates, permits, first, last))
        expect.fail(`${permits} from ${first.usedAtMs} to ${last.usedAtMs}`);
    }
  }
}

/** A decision without what only tells one run from another. */
const visible = (checks) => checks.map(({ grant, id, ...decision }) => decision);

describe.each(TIMED_ALGORITHM_NAMES)("%s", (algorithm) => {
  test("never admits more than the limit", () => {
    holds(histories(algorithm, [...TRAFFIC, "changeLimit", "cleanUp"]), ({ rate, steps }) => {
      const key = new Key(rate);
      const ratesSeen = [];
      const checks = play(key, steps, { beforeStep: () => ratesSeen.push(key.rate) });
      expectWithinLimit(
        checks.map((check) => ({ ...check, ratesSeen })),
        ({ atMs, waitMs }) => atMs + waitMs,
      );
    });
  });

  test("refills nothing for a clock that steps back", () => {
    holds(histories(algorithm, ["check", "pass", "stepBack"]), ({ rate, steps }) => {
      let latestMs = 0;
      expectWithinLimit(play(new Key(rate), steps), ({ atMs }) => {
        latestMs = Math.max(latestMs, atMs);
        return latestMs;
      });
    });
  });

  test("spends nothing on a refusal, a peek or a cost of 0", () => {
    holds(histories(algorithm, [...EVERYTHING, "stepBack"]), ({ rate, steps }) => {
      const pestered = new Key(rate);
      const beforeStep = ({ cost = 0.5 }) => {
        const permits = costOf(pestered.rate, cost);
        if (pestered.peek(permits).reason) expect(pestered.check(permits).reason).toBeDefined();
        pestered.check(0);
      };
      expect(visible(play(pestered, steps, { beforeStep }))).toEqual(visible(play(new Key(rate), steps)));
    });
  });

  test("grants exactly what it says remains", () => {
    holds(histories(algorithm, [...EVERYTHING, "stepBack"]), ({ rate, steps }) => {
      const key = new Key(rate);
      play(key, steps);
      const { remaining } = key;
      if (remaining > 1) expect(key.check(remaining - 1).reason).toBeUndefined();
      if (remaining > 0) expect(key.check(1).reason).toBeUndefined();
      expect(key.check(1).reason).toBe("limited");
    });
  });

  test("names the first millisecond at which a retry is granted with no wait", () => {
    holds(histories(algorithm, [...EVERYTHING, "stepBack"]), ({ rate, steps }) => {
      const key = new Key(rate);
      const beforeStep = ({ cost = 0.5 }) => {
        const { nowMs } = key;
        const permits = costOf(key.rate, cost);
        const { reason, retryAfterMs } = key.peek(permits);
        // Beyond a few thousand years, a float no longer tells milliseconds apart.
        if (reason !== "limited" || retryAfterMs > 1e14) return;
        // `retryAfterMs` assumes that vacancies will be filled. One that is not makes room, but lets a warm limiter cool.
        const hasVacancy = key.state.buckets("p").some(({ count }) => count.vacancies.total > 0);
        if (hasVacancy && key.rate.warmupMs) return;
        if (!hasVacancy)
          expect(key.at(nowMs + retryAfterMs - 1).peek(permits)).toMatchObject({
            reason: "limited",
            retryAfterMs: 1,
          });
        expect(key.at(nowMs + retryAfterMs).peek(permits)).toMatchObject({ retryAfterMs: 0, waitMs: 0 });
        key.at(nowMs);
      };
      play(key, steps, { beforeStep });
    });
  });

  test("lets nobody overtake a reservation, but into a place that was left", () => {
    holds(histories(algorithm, ["check", "reserve", "pass", "refund", "changeLimit"]), ({ rate, steps }) => {
      const grants = play(new Key(rate), steps).filter(({ grant }) => grant?.permits > 0);
      const dueMsOf = ({ atMs, waitMs }) => atMs + waitMs;
      const left = new Set(grants.filter(({ isRefunded }) => isRefunded).map(dueMsOf));
      const dueTimesMs = grants
        .filter(({ held }) => held > 0)
        .map(dueMsOf)
        .filter((dueMs) => !left.has(dueMs));
      expect(dueTimesMs).toEqual(dueTimesMs.toSorted((a, b) => a - b));
    });
  });

  test("is as it was after a grant is given straight back", () => {
    // Behind riders, a withdrawn reservation keeps others out until they are due.
    const kinds = EVERYTHING.filter((kind) => kind !== "ride");
    holds(histories(algorithm, kinds), ({ rate, steps }) => {
      const key = new Key(rate);
      play(key, steps);
      const cost = costOf(key.rate, 0.6);
      const before = key.peek(cost);
      key.refund(key.check(cost, { maxWaitMs: Number.MAX_VALUE }));
      expect(key.peek(cost)).toEqual(before);
    });
  });

  test("decides the same with or without cleanup, and leaves nothing once idle", () => {
    holds(histories(algorithm, EVERYTHING), ({ rate, steps }) => {
      const tidy = new Key(rate);
      const checks = play(tidy, steps, { beforeStep: () => forgetIdle(tidy.state, tidy.nowMs) });
      expect(visible(checks)).toEqual(visible(play(new Key(rate), steps, { cleanUp() {} })));
      forgetIdle(tidy.state, 2 * Math.max(0, ...endTimesMs(tidy.state, tidy.nowMs).filter(Number.isFinite)));
      expect(tidy.state.buckets()).toEqual([]);
    });
  });
});

import fc from "fast-check";
import { forgetIdle } from "../../src/engine/forget.ts";

/** Small numbers collide, which is where the faults are. Large ones find lost precision. */
const amount = (small, large) =>
  fc.oneof({ weight: 4, arbitrary: fc.integer({ min: 1, max: small }) }, fc.integer({ min: 1, max: large }));

const share = fc.integer({ min: 0, max: 120 }).map((percent) => percent / 100);

export function rates(algorithm) {
  const common = {
    algorithm: fc.constant(algorithm),
    scope: fc.constant("overall"),
    limit: amount(12, algorithm === "sliding-window" ? 100_000 : 1e9),
    periodMs: amount(3000, 2e9),
  };
  if (algorithm === "token-bucket") return fc.record({ ...common, burst: amount(12, 1e9) });
  if (algorithm !== "smooth") return fc.record(common);
  return fc.oneof(
    fc.record({ ...common, maxBurstMs: fc.constantFrom(0, 1000, 7777) }),
    fc.record({ ...common, warmupMs: fc.constantFrom(500, 9000), coldFactor: fc.constantFrom(1, 3, 7.5) }),
  );
}

/** Costs and times are shares of the rate's own scale, so that every rate is driven to its limit. */
export function histories(algorithm, kinds) {
  const steps = {
    check: [8, fc.record({ cost: share, maxWait: fc.constant(0) })],
    reserve: [4, fc.record({ cost: share, maxWait: share })],
    // A check that also waits for another bucket of its key.
    ride: [2, fc.record({ cost: share, wait: share })],
    pass: [6, fc.record({ time: share, ms: fc.integer({ min: 0, max: 2 }) })],
    stepBack: [2, fc.record({ time: share })],
    refund: [3, fc.record({ pick: fc.nat(), part: fc.constantFrom(1, 1, 0.5) })],
    changeLimit: [1, fc.record({ factor: fc.constantFrom(0.5, 1, 2) })],
    changeRate: [1, fc.record({ rate: rates(algorithm) })],
    cleanUp: [2, fc.constant({})],
  };
  const step = fc.oneof(
    ...kinds.map((kind) => ({
      weight: steps[kind][0],
      arbitrary: steps[kind][1].map((fields) => ({ kind, ...fields })),
    })),
  );
  return fc.record({
    rate: rates(algorithm),
    steps: fc.array(step, { minLength: 10, maxLength: 60, size: "max" }),
  });
}

const capacityOf = (rate) => rate.burst ?? rate.limit;
export const costOf = (rate, share) => Math.ceil(capacityOf(rate) * share ** 3);
const spanMs = (rate, share) =>
  Math.round(Math.min(1e10, (rate.periodMs * capacityOf(rate)) / rate.limit) * share ** 2);

/** Plays a history on a key. Returns the decision of each check, with what it still holds after refunds. */
export function play(
  key,
  steps,
  { beforeStep = (_step) => {}, cleanUp = () => forgetIdle(key.state, key.nowMs) } = {},
) {
  const firstRate = key.partial;
  const checks = [];
  const note = (decision, cost) =>
    checks.push({ ...decision, atMs: key.nowMs, rate: key.rate, held: decision.reason ? 0 : cost });
  const setRate = (rate) => {
    key.rate = key.run({ op: "setRate", partial: rate, durationMs: null }).rate;
  };
  key.at(1e12);

  for (const [index, step] of steps.entries()) {
    beforeStep(step);
    const { rate } = key;
    const cost = costOf(rate, step.cost ?? 0);
    if (step.kind === "check" || step.kind === "reserve") {
      note(key.check(cost, { maxWaitMs: 4 * spanMs(rate, step.maxWait) }), cost);
    } else if (step.kind === "ride") {
      const slow = {
        algorithm: "sliding-window",
        scope: "overall",
        limit: 1,
        periodMs: 1 + spanMs(rate, step.wait),
      };
      const other = { policy: `other-${index}`, rate: slow, maxWaitMs: slow.periodMs };
      key.checkAll([other]);
      note(key.checkAll([{ cost }, other])[0], cost);
    } else if (step.kind === "pass") {
      key.nowMs += spanMs(rate, step.time) + step.ms;
    } else if (step.kind === "stepBack") {
      key.nowMs -= spanMs(rate, step.time);
    } else if (step.kind === "refund") {
      const open = checks.filter(({ held, isRefunded }) => held > 0 && !isRefunded).slice(-4);
      const grant = open[step.pick % open.length];
      if (!grant) continue;
      const permits = Math.ceil(grant.held * step.part);
      key.refund(grant, permits);
      Object.assign(grant, { held: grant.held - permits, isRefunded: true });
    } else if (step.kind === "changeLimit") {
      const scale = (permits) => Math.min(100_000, Math.ceil(permits * step.factor));
      setRate({
        ...firstRate,
        limit: scale(firstRate.limit),
        ...(rate.burst && { burst: scale(firstRate.burst) }),
      });
    } else if (step.kind === "changeRate") {
      setRate(step.rate);
    } else {
      cleanUp();
    }
  }
  return checks;
}

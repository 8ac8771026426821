import { sleep } from "../../src/clock.ts";
import { decide } from "../../src/limiter/decide.ts";
import { checkUnder, type Policy } from "../../src/rules/policy.ts";
import { judgeQueues, type Passage, type Queues } from "../oracle/queues.ts";
import { calmed } from "../scenario.ts";
import { reportOn } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";

import { ignoreNoAnswer } from "./services.ts";

const LEFT = "the client left";

/** Requests that are held for a rate, a slot or the attempts before them, in a world with no delays. */
export const queuers: Trial = async (drawn, random) => {
  const queues: Queues = {
    awaited: random.pick([
      ["site"],
      ["site"],
      ["slots"],
      ["logins"],
      ["slots", "site"],
      ["site", "slots"],
      ["site", "lane"],
    ]),
    limit: random.upTo(4),
    maxWaitMs: random.pick([700, 3000, 20_000]),
    passages: [],
    pauses: [],
    finalUse: {},
  };
  const { awaited, limit, maxWaitMs, passages, pauses } = queues;
  const maxHoldMs = random.pick([1000, 60_000]);
  const pace = () => ({
    algorithm: random.pick(["token-bucket", "sliding-window", "smooth"]),
    limit: random.upTo(4),
    period: "1s",
  });
  const policies = {
    address: { algorithm: "fixed-window", limit: 1000, period: "month" },
    site: pace(),
    lane: pace(),
    slots: { algorithm: "concurrency", limit, maxHold: `${maxHoldMs}ms` },
    logins: { algorithm: "sliding-window", limit, period: "1h", blockFor: "1h" },
  };
  const world = worldWith(policies, { ...calmed(drawn), isolates: random.upTo(2) }, random);
  const { time } = world;
  const [leavingShare, failingShare] = [random.pick([0, 0.3]), random.pick([0, 0.2])];

  async function pass(): Promise<void> {
    const isolate = world.anyIsolate();
    const passage: Passage = {
      isolate: isolate.index,
      startMs: time.now(),
      decidedMs: Infinity,
      countedAtMs: [],
    };
    passages.push(passage);
    const checks = ["address", ...awaited].map((name) => {
      const asked = {
        key: name,
        cost: 1,
        maxWaitMs: name === "address" || name === "logins" ? 0 : maxWaitMs,
      };
      return {
        ...checkUnder(isolate.config.policies.find(name) as Policy, asked),
        provisional: name === "logins",
      };
    });
    const leaving = new AbortController();
    passage.leavesAtMs = random.chance(leavingShare) ? time.now() + random.upTo(3000) : undefined;
    if (passage.leavesAtMs) time.after(passage.leavesAtMs - time.now(), () => leaving.abort(LEFT));
    const grants = await decide(isolate, checks, { hold: { signal: leaving.signal } }).catch((error) => {
      if (error !== LEFT) throw error;
    });
    passage.decidedMs = time.now();
    passage.outcome = grants ? (grants.isGranted ? "forwarded" : "refused") : "left";
    if (!grants?.isGranted) return;

    // The object moves a paused reservation by itself, so its grant tells nothing.
    passage.countedAtMs = [...grants.byCheck.values()].flatMap(({ grant, paused }) =>
      grant && !paused ? grant.dueAtMs : [],
    );
    grants.renewSlots();
    await sleep(time, random.upTo(2500));
    passage.hasFailed = random.chance(failingShare);
    await grants.settle(({ provisional }) => (provisional ? (passage.hasFailed ? "keep" : 1) : undefined));
    await grants.end();
    passage.doneMs = time.now();
  }
  function pause(): void {
    const durationMs = random.upTo(4000);
    pauses.push({ startMs: time.now(), durationMs });
    world
      .anyIsolate()
      .limiter.pause({ policy: "site", key: "site", duration: `${durationMs}ms` })
      .catch(ignoreNoAnswer);
  }

  /** A last request takes a slot, and ends in a way that could leave it held, or free it too soon. */
  async function endBadly(): Promise<void> {
    const isolate = world.anyIsolate();
    const checks = [checkUnder(isolate.config.policies.find("slots") as Policy, { key: "slots", cost: 1 })];
    const expectHeld = async (used: number, when: string) => {
      const { used: heard } = await isolate.limiter.peek({ policy: "slots", key: "slots", cost: 0 });
      if (heard !== used) queues.mishap ??= `${heard} slots were held ${when}`;
    };
    const [leaving, way] = [new AbortController(), random.pick(["timeout", "leaving", "outage", "late"])];
    if (way === "timeout") time.after(0, () => leaving.abort());
    if (way === "late") world.failFor(1, "delay");
    const grants = await decide(isolate, checks, { timedOut: leaving.signal }).catch(ignoreNoAnswer);
    if (!grants) return expectHeld(0, "after the caller had timed out");
    grants.renewSlots(leaving.signal);
    if (way === "leaving") {
      leaving.abort();
      await sleep(time, maxHoldMs - 1);
      await expectHeld(1, "while the work of a client that had left went on");
    } else {
      if (way === "outage") world.failFor(random.upTo(5000), "error");
      await grants.end();
    }
    await sleep(time, way === "leaving" ? 2 : 6000);
    await expectHeld(0, `at the end of a request, by way of "${way}"`);
  }

  const spreadMs = random.upTo(8000);
  const passing = Array.from({ length: random.integer(4, 20) }, () =>
    sleep(time, random.integer(0, spreadMs)).then(pass),
  );
  for (let left = random.pick([0, 1, 2]); left > 0; left--)
    time.after(random.integer(0, spreadMs + 2000), pause);
  Promise.all(passing).then(async () => {
    for (const key of ["address", "slots", "logins"] as const)
      queues.finalUse[key] = (await world.anyIsolate().limiter.peek({ policy: key, key, cost: 0 })).used;
    await endBadly();
  });

  const history = await world.run();
  return {
    history,
    notes: queues,
    failures: Array.from(judgeQueues(queues), (finding) => reportOn(finding, history)),
    counts: { "requests held to the millisecond": passages.length },
  };
};

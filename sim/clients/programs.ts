import { sleep } from "../../src/clock.ts";
import { bucketOf, Desk, type Terms } from "../oracle/desk.ts";
import { leftovers } from "../oracle/oracle.ts";
import type { Random } from "../random.ts";
import { calmed } from "../scenario.ts";
import { reportOnRequests } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import { drawCalendar, drawRate, drawTerms, ODD_DAYS, stateTerms, varyRate } from "./catalogue.ts";
import { administer, check, MOVES } from "./moves.ts";
import { Program, type Stage } from "./program.ts";

type MoveName = keyof typeof MOVES;

/** A run draws the other moves that it makes, so that those few meet each other often. */
const USUAL_MOVES: MoveName[] = ["check", "check", "check", "check", "nap", "wake", "inspect"];
const LEASING_MOVES: MoveName[] = ["burst", "burst", "burst", "burst", "burst", "move", "nap", "nap"];

const LONG_LOG_MOVES: MoveName[] = ["burst", "burst", "burst", "burst", "settle", "restart", "restart"];

/** Programs that make every call of the API, in every order. */
export const programs: Trial = (scenario, random) => run(scenario, random, false);
/** The same under leases and overdrafts. */
export const borrowers: Trial = (scenario, random) => run(scenario, random, true);

async function run(...[drawn, random, hasLeases]: [...Parameters<Trial>, boolean]): ReturnType<Trial> {
  const isCalm = random.chance(hasLeases ? 0.5 : 0.8);
  const isExact = isCalm && !hasLeases;
  const scenario = { ...(isCalm ? calmed(drawn) : drawn), isolates: random.upTo(3), isolateDeaths: 0 };
  const hasLongLogs = !hasLeases && random.chance(0.04);
  const { configured, policies } = drawPolicies(random, hasLeases, hasLongLogs);
  const stated = Object.fromEntries(configured.map((terms) => [terms.policy, stateTerms(terms)]));
  const world = worldWith(stated, scenario, random);
  const keys = ["org:1", ...(random.chance(0.2) ? ["org:1", "org:2"] : [])];
  const stage: Stage = {
    world,
    policies,
    configured,
    keys,
    hasLongLogs,
    desk: isExact ? new Desk(configured, world.time) : undefined,
  };

  const share = random.pick([0.15, 0.3, 0.6]);
  const drawnMoves = (Object.keys(MOVES) as MoveName[]).filter(() => random.chance(share));
  const moves = [...USUAL_MOVES, ...(hasLeases ? LEASING_MOVES : []), ...drawnMoves, ...drawnMoves];
  if (hasLongLogs) moves.push(...LONG_LOG_MOVES);
  if (moves.includes("attempt")) moves.push("handIn");
  // Many restarts show a field that is not stored, and none show one that is kept in memory for too long.
  const restartShare = random.pick([0, 0, 0.1, 1]);

  async function perform(): Promise<Program> {
    const program = new Program(stage);
    // Calendars differ through the year.
    if (isExact)
      await (random.chance(0.15)
        ? tourCalendars(program)
        : sleep(world.time, random.integer(0, 400 * 86_400_000)));
    if (isExact && random.chance(0.005)) await crowd(program);
    for (
      let left = hasLeases || hasLongLogs ? 25 : 100;
      left > 0 && world.history.findings.length === 0;
      left--
    ) {
      await MOVES[random.pick(moves)](program);
      if (random.chance(restartShare)) await MOVES.restart(program);
      if (!isCalm && random.chance(0.04)) world.failFor(random.upTo(5000));
    }
    return program;
  }
  const performing = Array.from({ length: isExact ? 1 : random.upTo(3) }, perform);
  if (isCalm) Promise.all(performing).then(([program]) => tidyUp(program as Program));

  const history = await world.run();
  const failures = isCalm ? Array.from(leftovers(history), (one) => reportOnRequests(one, history)) : [];
  return { history, failures, counts: {} };
}

/** Most calls of a run go to one policy. An inline one is stated with several rates, as by old and new Workers. */
function drawPolicies(random: Random, hasLeases: boolean, hasLongLogs: boolean) {
  const long = {
    ...drawRate(random, "sliding-window"),
    limit: random.pick([140, 300]),
    periodMs: random.pick([1000, 3000]),
  };
  const lending = () => random.pick(["token-bucket", "sliding-window", "fixed-window"] as const);
  const rateOf = (algorithm = hasLeases ? lending() : undefined) =>
    drawRate(random, algorithm, hasLeases && random.chance(0.8));
  const configured = [
    drawTerms(random, "api", hasLongLogs ? long : rateOf(), hasLeases),
    drawTerms(random, "Quota", rateOf("fixed-window"), hasLeases),
    drawTerms(random, "streams", drawRate(random, "concurrency"), false),
  ] as const;
  const rate = rateOf();
  const inline = [rate, varyRate(random, rate), varyRate(random, rate)].map((one) => ({
    ...drawTerms(random, "exports", one, hasLeases),
    plans: undefined,
  }));
  const stored: Terms = { policy: "vendor", onError: "deny" };
  const [api, quota, streams] = configured;
  const usual = hasLongLogs
    ? [api]
    : random.pick([[api], [api], [quota], inline, ...(hasLeases ? [] : [[streams], [stored, api]])]);
  const policies = [...usual, ...usual, ...usual, ...(random.chance(0.3) ? configured : [])];
  return { configured: [...configured], policies };
}

/** Meets many calendars on the days that they are most easily wrong about. */
async function tourCalendars(program: Program): Promise<void> {
  const { random, time } = program.stage.world;
  for (const dayMs of ODD_DAYS) {
    await sleep(
      time,
      dayMs + random.integer(-12, 12) * 3_600_000 + random.pick([-1, 0, 1_800_000]) - time.now(),
    );
    for (let index = 0; index < 4; index++) {
      const rate = {
        algorithm: "fixed-window",
        scope: "overall",
        limit: 9,
        ...drawCalendar(random, 0.7),
      } as const;
      await check(program, {
        terms: { policy: "calendar", rate },
        key: `tourist:${dayMs}:${index}`,
        cost: 1,
      });
    }
  }
  program.last = undefined;
}

/** Goes past the bounds on a page of overrides and on the policies of one key. */
async function crowd(program: Program): Promise<void> {
  const rate = { algorithm: "sliding-window", scope: "overall", limit: 1, periodMs: 5000 } as const;
  for (let index = 0; index < 103; index++) {
    await administer(program, "block", { key: `bot:${index}`, duration: "1m" }, { durationMs: 60_000 });
    await check(program, { terms: { policy: `p${index}`, rate }, key: "org:9", cost: 1 });
  }
  await sleep(program.stage.world.time, 5000);
  await check(program, { terms: { policy: "late", rate }, key: "org:9", cost: 1 });
  program.last = undefined;
  await MOVES.listOverrides(program);
}

/** Ends all that was given for ever, after which nothing may stay in storage. */
async function tidyUp(program: Program): Promise<void> {
  const { world, configured, policies, keys } = program.stage;
  for (const key of new Set(keys)) {
    // The first call ends a trial, and the second the plan under it. Either may give top-ups back.
    for (const _ of [1, 2]) await program.isolate.limiter.setPlan({ key, plan: null, anchor: null });
    for (const terms of new Set([...configured, ...policies])) {
      const { policy } = terms;
      await program.isolate.limiter.setRate({ key, policy, rate: null });
      const bucket = bucketOf({ terms });
      if (configured.includes(terms) && bucket.rate?.algorithm !== "concurrency")
        await program.isolate.limiter.charge({ key, policy, cost: 100_000 });
    }
    await program.isolate.limiter.reset({ key });
  }
  await sleep(world.time, 50 * 86_400_000);
  program.stage.desk = undefined;
  await MOVES.listOverrides(program);
}

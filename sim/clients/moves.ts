import { sleep } from "../../src/clock.ts";
import type { Decision, JointDecision, ListOverridesAnswer } from "../../src/operations/public-types.ts";
import type { Reply, SentGrant } from "../model/terms.ts";
import { type Asked, bucketOf, checkOf } from "../oracle/desk.ts";
import { BLUNDERS } from "./blunders.ts";
import { ANCHORS, drawPartialRate, stateDuration, statePartialRate } from "./catalogue.ts";
import { type Program, rateOf } from "./program.ts";

/* All that a program can do. Each move makes its calls, and says what the desk makes of them. */

type Move = (program: Program) => Promise<unknown>;

export async function check(program: Program, asked = program.draw()): Promise<void> {
  program.last = asked;
  const decision = await program.call<Decision>("check", program.state(asked), (desk, heard) =>
    desk.check(asked, heard),
  );
  const id = decision?.id ?? asked.id;
  if (decision?.allowed && id) program.named.push({ ...asked, id });
}

/** One of the latest grants that have an id, or an id that nobody has used. */
function drawNamed(program: Program): Asked & { id: string } {
  const { random, named } = program;
  return named.at(-random.upTo(named.length)) ?? { ...program.draw(), id: "unknown" };
}

/** The fields by which an operation other than a check finds its bucket. It may leave out the plan and the anchor. */
function locate(program: Program, asked: Asked) {
  const { terms, key, client } = asked;
  const { plan, anchor } = program.random.chance(0.5) ? asked : ({} as Asked);
  const request = { policy: program.name(terms), key, client, plan, anchor };
  return { key, request, bucket: bucketOf({ terms, client, plan, anchor }) };
}

export function administer(
  program: Program,
  method: Parameters<Program["call"]>[0],
  request: object,
  command: object,
) {
  const { key } = request as Asked;
  return program.call(method, request, (desk) => desk.administer(key, { op: method, ...command }));
}

/** An override's `duration`, and the same as the model takes it. */
function drawLife(program: Program, foreverShare = 0.4) {
  const durationMs = program.random.chance(foreverShare) ? null : program.drawDurationMs();
  return { durationMs, duration: stateDuration(durationMs ?? "forever") };
}

function drawTarget(program: Program) {
  const { key, terms, client } = program.draw();
  return { key, client, policy: program.random.chance(0.7) ? terms.policy : undefined };
}

/** Sends a command to the backend itself, as the proxy does with grants that it may yet move or give back. */
function send(program: Program, key: string, command: { op: string } & Record<string, unknown>) {
  const carryOut = () => program.isolate.backend.send(key, command as never);
  return program.call<Reply>(
    command.op as never,
    command,
    (desk, heard) => ({ decisions: desk.run(key, command, heard).decisions }),
    carryOut,
  );
}

export const MOVES = {
  check: (program) => check(program),

  /** Enough checks to fill a bucket, open credit, bring a lease or seal a page of a log. */
  async burst(program) {
    const { random, stage } = program;
    const asked = { ...program.draw(), id: undefined, cost: random.pick([1, 1, 1, 2, 5]) };
    const gapMs = random.pick(stage.hasLongLogs ? [1, 3, 8] : [0, 1, 1, 20, 150, 390]);
    const count = stage.hasLongLogs ? random.integer(60, 200) : random.upTo(random.pick([12, 40, 40, 150]));
    for (let left = count; left > 0; left--) {
      await check(program, random.chance(0.05) ? { ...asked, cost: random.upTo(60) } : asked);
      if (gapMs > 0) await sleep(stage.world.time, random.integer(1, gapMs));
    }
  },

  repeat(program) {
    const asked = drawNamed(program);
    return check(program, program.random.chance(0.1) ? { ...asked, cost: asked.cost + 1 } : asked);
  },

  peek(program) {
    const asked = program.random.chance(0.3) ? drawNamed(program) : program.draw();
    return program.call<Decision>("peek", program.state(asked), (desk, heard) =>
      desk.check(asked, heard, true),
    );
  },

  checkAll(program) {
    const { random, stage } = program;
    const [first, hasOneKey, parallel] = [program.draw(), random.chance(0.5), random.chance(0.3)];
    const all = [first];
    for (let left = random.upTo(2); left > 0; left--) {
      const drawn = { ...program.draw(), terms: random.pick([...stage.configured, first.terms]) };
      const key = hasOneKey ? first.key : random.pick([first.key, "org:2", "org:3"]);
      // The checks of one policy and key must state it alike.
      const twin = all.find(({ terms }) => terms === drawn.terms);
      const { plan, anchor } = twin ?? { plan: drawn.terms.plans && drawn.plan, anchor: drawn.anchor };
      all.push({ ...drawn, key, plan, anchor, id: drawn.id && `${drawn.id}-${left}` });
    }
    const checks = all.map((asked) => (hasOneKey ? asked : { ...asked, maxWaitMs: undefined }));
    const request = { checks: checks.map((asked) => program.state(asked, false)), parallel };
    return program.call<JointDecision>("checkAll", request, (desk, { decisions = [] }) =>
      desk.checkAll(checks, parallel, decisions),
    );
  },

  /** An attempt that the origin has yet to judge, or one that another key holds up. */
  async attempt(program) {
    const { random } = program;
    const asked = program.draw();
    const checks = [{ ...checkOf(asked), provisional: random.chance(0.8) }];
    let reply = await send(program, asked.key, { op: "check", checks, wantsGrants: true });
    const grantOf = () =>
      (reply?.decisions?.[0]?.degraded ? undefined : reply?.decisions?.[0]?.grant) as SentGrant;
    if (grantOf() && asked.cost > 0 && random.chance(0.3))
      reply = await send(program, asked.key, {
        op: "postpone",
        checks,
        grants: [grantOf()],
        waitMs: random.upTo(5000),
      });
    if (grantOf()) program.sentGrants.push([asked.key, grantOf()]);
  },

  async handIn(program) {
    const { random, sentGrants } = program;
    const [key, grant] = sentGrants.splice(-random.upTo(sentGrants.length), 1)[0] ?? [];
    if (!key || !grant) return;
    const refund = [{ ...grant, permits: random.chance(0.8) ? grant.permits : grant.permits >> 1 }];
    await send(
      program,
      key,
      random.chance(0.7) ? { op: "handIn", refund, keep: [] } : { op: "handIn", refund: [], keep: [grant] },
    );
  },

  settle(program) {
    const { random } = program;
    const asked = drawNamed(program);
    const { key, request, bucket } = locate(program, asked);
    const cost = random.pick([0, 0, asked.cost, random.integer(0, asked.cost), asked.cost + random.upTo(20)]);
    const fields = { id: asked.id, cost, unlessRepeated: random.chance(0.3) };
    return program.call("settle", { ...request, ...fields }, (desk) =>
      desk.run(key, { op: "settle", ...bucket, ...fields }),
    );
  },

  async charge(program) {
    const asked = program.random.chance(0.2) ? drawNamed(program) : program.draw();
    const { maxWaitMs: _, ...request } = program.state(asked);
    const { id } = asked;
    if ((await program.call("charge", request, (desk) => desk.charge(asked))) && id)
      program.named.push({ ...asked, id });
  },

  tendSlot(program) {
    const { id, terms, key, client } = drawNamed(program);
    const [method, op, field] = program.random.pick([
      ["release", "endSlot", "released"],
      ["renew", "renewSlot", "renewed"],
    ]);
    return program.call(method, { policy: program.name(terms), key, client, id }, (desk) => {
      const { wasHeld, remaining } = desk.run<Record<string, unknown>>(key, {
        op,
        ...bucketOf({ terms, client }),
        id,
      });
      return { [field]: wasHeld, remaining };
    });
  },

  pause(program) {
    const { terms, key } = program.draw();
    const durationMs = program.random.upTo(20_000);
    return program.call(
      "pause",
      { policy: program.name(terms), key, duration: stateDuration(durationMs) },
      (desk) => desk.run(key, { op: "pause", ...bucketOf({ terms }), durationMs }),
    );
  },

  setRate(program) {
    const { random, stage } = program;
    const { terms, key } = program.draw();
    const partial = random.chance(0.2) ? null : drawPartialRate(random, rateOf(terms));
    const { duration, durationMs } = drawLife(program);
    const fields = { ifAbsent: random.chance(0.15), reset: random.chance(0.15) };
    const request = {
      policy: terms.policy,
      key,
      rate: partial && statePartialRate(partial),
      duration,
      ...fields,
    };
    // A name that is not configured carries no rate.
    const bucket = stage.configured.includes(terms) ? bucketOf({ terms }) : { policy: terms.policy };
    return program.call("setRate", request, (desk) =>
      desk.run(key, { op: "setRate", ...bucket, partial, durationMs, ...fields }),
    );
  },

  getRate(program) {
    const { key, request, bucket } = locate(program, { ...program.draw(), client: undefined });
    const { client: _, ...named } = request;
    if (typeof named.policy !== "string") return check(program);
    return program.call("getRate", named, (desk) => desk.run(key, { op: "getRate", ...bucket }));
  },

  setPlan(program) {
    const { random, stage } = program;
    const hasPlans = stage.configured.some(({ plans }) => plans);
    const plan = random.pick([null, undefined, ...(hasPlans ? ["pro", "pro", "free"] : [])]);
    const anchor = plan !== undefined && random.chance(0.7) ? undefined : random.pick([null, ...ANCHORS]);
    const { duration, durationMs } = drawLife(program);
    return administer(
      program,
      "setPlan",
      { key: program.draw().key, plan, anchor, duration },
      { plan, anchor, durationMs },
    );
  },

  topUp(program) {
    const { random, stage } = program;
    const { terms, key } = program.draw();
    const { duration, durationMs } = drawLife(program, stage.configured.includes(terms) ? 0.6 : 0);
    const serial = random.upTo(12);
    const fields = {
      permits: random.chance(0.9) ? serial * 3 : 1,
      id: random.chance(0.6) ? `payment-${serial}` : undefined,
    };
    const command = { ...bucketOf({ terms }), ...fields, durationMs };
    return administer(program, "topUp", { policy: program.name(terms), key, duration, ...fields }, command);
  },

  block(program) {
    const { key, policy } = drawTarget(program);
    const { duration, durationMs } = drawLife(program, 0.05);
    return administer(program, "block", { key, policy, duration }, { policy, durationMs });
  },

  unblock(program) {
    const { key, policy, client } = drawTarget(program);
    const only = program.random.pick([
      undefined,
      undefined,
      "block",
      ...(policy ? ["lockout", "lockout", "pause"] : []),
    ]);
    const fields = { policy, only, client: only === "lockout" ? client : undefined };
    return administer(program, "unblock", { key, ...fields }, { op: only ? "lift" : "unblock", ...fields });
  },

  reset(program) {
    const { key, policy } = drawTarget(program);
    return administer(program, "reset", { key, policy }, { policy });
  },

  inspect: (program) => administer(program, "inspect", { key: program.draw().key }, {}),

  listOverrides(program) {
    const terms = program.random.chance(0.5) ? program.draw().terms : undefined;
    const readAll = async () => {
      const keys: ListOverridesAnswer["keys"] = [];
      for (let cursor: string | null | undefined; cursor !== null; ) {
        const page: ListOverridesAnswer = await program.isolate.limiter.listOverrides({
          policy: terms?.policy,
          cursor,
        });
        keys.push(...page.keys);
        ({ cursor } = page);
      }
      return { keys };
    };
    return program.call(
      "listOverrides",
      { policy: terms?.policy },
      (desk) => ({ keys: desk.listOverrides(terms) }),
      readAll,
    );
  },

  /** Runs into a lockout, if the policy has them, and lifts it. */
  async lockOut(program) {
    const asked = { ...program.draw(), id: undefined, maxWaitMs: undefined };
    const { key, terms, client } = asked;
    const { limit, burst = limit } = rateOf(terms);
    for (const cost of [burst, burst, 1]) await check(program, { ...asked, cost });
    const fields = {
      policy: terms.policy,
      only: "lockout",
      client: program.random.pick([client, undefined]),
    };
    await administer(program, "unblock", { key, ...fields }, { op: "lift", ...fields });
  },

  blunder(program) {
    const [method, request, status = 400] = program.random.pick(BLUNDERS);
    return program.call(method, request, () => ({ error: { status } }));
  },

  nap: (program) => sleep(program.stage.world.time, program.random.upTo(3000)),
  wake: (program) => program.sleepUntilMoment(program.random.pick([5000, 100_000])),
  hibernate: (program) => program.sleepUntilMoment(program.random.pick([3_600_000, 100 * 86_400_000])),

  async restart({ stage, random }) {
    const { world, keys, desk } = stage;
    const key = random.pick(keys);
    // Only the referee can know what a crash costs a busy bucket. One that has gone quiet loses nothing.
    if (desk && world.hasCredit(key) && random.chance(0.5)) await sleep(world.time, 801);
    if (world.hasCredit(key)) stage.desk = undefined;
    desk?.restart(key);
    world.restart(key);
  },

  async move(program) {
    program.isolate = program.stage.world.anyIsolate();
  },
} satisfies Record<string, Move>;

import { sleep } from "../../src/clock.ts";
import { WeirError } from "../../src/error.ts";
import type { Change, Part } from "../history.ts";
import { type PolicyName, stateRate } from "../scenario.ts";
import type { Isolate, World } from "../world/world.ts";
import { type Patience, Watch } from "./watch.ts";

/* What other programs ask of the API. */

/** Returns the part with its decision. If the isolate dies first, it never returns. */
export async function check(
  world: World,
  isolate: Isolate,
  asked: Part,
  kind = "check",
  patienceMs?: Patience,
) {
  const part = copyOf(asked);
  const watch = new Watch(world, isolate, kind, [part], patienceMs);
  const { limiter, signal } = watch;
  const deciding = asked.maxWaitMs > 0 ? limiter.acquire(asked, signal) : limiter.check(asked);
  await watch.follow(deciding.then((decision) => [decision]));
  return part;
}

export async function checkAll(
  world: World,
  isolate: Isolate,
  checks: Part[],
  parallel = false,
): Promise<void> {
  const watch = new Watch(world, isolate, "check-all", checks.map(copyOf));
  const deciding = watch.limiter.checkAll({ checks, parallel }).then(async ({ waitMs, decisions }) => {
    if (waitMs > 0) await sleep(watch.context.host, waitMs);
    return decisions;
  });
  await watch.follow(deciding);
}

/**
 * A job with an id. Its caller may lose patience and try again, perhaps before the first connection is known to be
 * dead. Whichever try is granted first does the work, and may then settle its true cost.
 */
export function job(world: World, asked: Part, id: string): void {
  const { random, time } = world;
  let isDone = false;

  async function attempt(patienceMs: Patience): Promise<void> {
    const isolate = world.anyIsolate();
    const part = copyOf(asked);
    const watch = new Watch(world, isolate, "job", [part], patienceMs);
    watch.request.id = id;
    const through = random.chance(0.5) ? watch.limiter : watch.client;
    const isGranted = await watch.follow(
      through.acquire({ ...asked, id }, watch.signal).then((decision) => [decision]),
    );
    if (!isGranted || isDone) return;
    isDone = true;
    if (part.decision?.degraded || random.chance(0.6)) return;
    await watch.close(async () => {
      await sleep(isolate.host, random.upTo(3000));
      part.finalCost = random.integer(0, 2 * asked.cost);
      const { policy, key, client } = asked;
      await watch.limiter.settle({ policy, key, client, id, cost: part.finalCost }).catch(ignoreNoAnswer);
    });
  }

  const retryInMs = random.upTo(2000);
  const isRetried = random.chance(0.6);
  attempt(isRetried && random.chance(0.8) ? retryInMs + random.upTo(1000) : undefined);
  if (isRetried) time.after(retryInMs, () => isDone || attempt(undefined));
}

/** The only caller of its key. It spends what there is, and then tries the time to retry, or tries too soon. */
export async function probe(world: World, asked: Part): Promise<void> {
  const { random, time, history } = world;
  const isolate = world.anyIsolate();
  for (let count = 0; count < 30; count++) {
    const { decision } = await check(
      world,
      random.chance(0.7) ? isolate : world.anyIsolate(),
      asked,
      "probe",
    );
    const adviceMs = decision?.retryAfterMs ?? 0;
    const earlyByMs = random.pick([
      -2 * history.skewMs,
      -2 * history.skewMs,
      2 * history.roundTripMs,
      adviceMs / 2,
    ]);
    if (adviceMs > 0) await sleep(time, adviceMs - earlyByMs);
  }
}

export async function administer(world: World, key: string, policy: PolicyName): Promise<void> {
  const { random, time, scenario } = world;
  const rate = scenario.storedRates[policy];
  const op = rate && random.chance(0.7) ? "setRate" : random.pick(["block", "block", "unblock", "reset"]);
  const change: Change = { op, key, policy, durationMs: random.upTo(20_000), startMs: time.now() };
  world.history.changes.push(change);

  const { limiter } = world.anyIsolate();
  const duration = `${change.durationMs}ms`;
  try {
    if (op === "setRate")
      await limiter.setRate({ key, policy, duration, rate: rate ? stateRate(rate) : null });
    else if (op === "block") await limiter.block({ key, policy, duration });
    else await limiter[op]({ key, policy });
    change.endMs = time.now();
  } catch (error) {
    ignoreNoAnswer(error);
  }
}

export function ignoreNoAnswer(error: unknown): undefined {
  if (!(error instanceof WeirError && error.status === 503)) throw error;
}

/** Each request notes its decision in a copy of its own. Spreading would do too, but takes several times as long. */
function copyOf({ key, policy, client, cost, maxWaitMs }: Part): Part {
  return { key, policy, client, cost, maxWaitMs, finalCost: undefined, decision: undefined };
}

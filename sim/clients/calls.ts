import { sleep } from "../../src/clock.ts";
import type { EmbeddedLimiter } from "../../src/limiter/embedded.ts";
import type { Call } from "../notes.ts";
import type { World } from "../world/world.ts";
import { ignoreNoAnswer } from "./services.ts";

/* Calls from a program that outlives the isolates. It notes each one, and gives up on an isolate that has died. */

const GIVE_UP_MS = 7000;
const MAX_TRIES = 4;

type Ask<Answer> = (limiter: EmbeddedLimiter) => Promise<Answer>;

/** Makes one call through any isolate, and fills in `noted`. A degraded decision is no answer from the object. */
export function call<Answer extends object>(
  world: World,
  noted: Call<unknown>,
  ask: Ask<Answer>,
): Promise<Answer | undefined> {
  return new Promise((resolve) => {
    const cancel = world.time.after(GIVE_UP_MS, () => resolve(undefined));
    ask(world.anyIsolate().limiter)
      .catch(ignoreNoAnswer)
      .then((answer) => {
        cancel();
        if (!answer || "degraded" in answer) return resolve(undefined);
        Object.assign(noted, { answer, endMs: world.time.now() });
        resolve(answer);
      });
  });
}

/** Adds a call to `tries`, and then others until one is answered or there have been `maxTries`. */
export async function retry<Answer extends object>(
  world: World,
  tries: Call<unknown>[],
  ask: Ask<Answer>,
  maxTries = MAX_TRIES,
): Promise<Answer | undefined> {
  for (let left = maxTries; left > 0; left--) {
    const noted: Call<Answer> = { startMs: world.time.now() };
    tries.push(noted);
    if (await call(world, noted, ask)) return noted.answer;
    await sleep(world.time, world.random.upTo(500));
  }
  return undefined;
}

import { randomInt } from "node:crypto";
import { type Caller, inParallel, inRotation } from "./caller.ts";
import { CAPACITY } from "./quotas.ts";
import type { Site } from "./site.ts";

/** Few, because each call in flight at the kill may excuse one lost permit, or hide one too many. */
const CONNECTIONS = 16;
/** The most credit that a crash can cost a bucket. */
export const MAX_LOSS_PER_CRASH = CAPACITY / 10;
/** A kill can fall where it proves nothing, so a scenario may need this many more rounds. */
export const SPARE_ROUNDS = 8;

/** Kills workerd while every caller visits every front, and starts it again. Returns the time of the kill. */
export async function crashUnderLoad(site: Site, callers: Caller[]): Promise<number> {
  const urls = site.urls();
  // Late enough for credit to be open, and early enough to leave permits after two crashes.
  const turns = randomInt(0.15 * CAPACITY * callers.length, 0.35 * CAPACITY * callers.length);
  let killedAtMs = NaN;
  await inParallel(CONNECTIONS, turns + 1, (turn) => {
    if (turn < turns)
      return inRotation(callers, turn).visit(inRotation(urls, Math.floor(turn / callers.length)));
    killedAtMs = Date.now();
    return site.runtime.kill();
  });
  await site.runtime.restart();
  return killedAtMs;
}

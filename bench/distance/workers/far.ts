import { aroundEachCall } from "../../workers/calls.ts";
import type { ObjectClass } from "../../workers/counting.ts";
import { FIRST_USE_MS, ROUND_TRIP_MS } from "../delays.ts";

/* Puts distance between a Worker and its objects, from outside the code that is measured. */

/** The answers that have come back to this isolate from any object. */
export let answers = 0;

/** Puts every object a round trip away from this isolate. */
export function moveObjectsAway(): void {
  aroundEachCall(async (call) => {
    await scheduler.wait(ROUND_TRIP_MS / 2);
    try {
      return await call();
    } finally {
      await scheduler.wait(ROUND_TRIP_MS / 2);
      answers++;
    }
  });
}

/** This outlives the objects, so one that wakes from eviction is not taken for new. */
const usedIds = new Set<string>();

/** The class, holding back every call until a while after the first that its name ever got. */
export function slowAtFirstUse(Base: ObjectClass): ObjectClass {
  return class extends Base {
    constructor(ctx: DurableObjectState, env: unknown) {
      super(ctx, env);
      if (usedIds.has(ctx.id.toString())) return;
      usedIds.add(ctx.id.toString());
      ctx.blockConcurrencyWhile(() => scheduler.wait(FIRST_USE_MS));
    }
  };
}

import { env } from "cloudflare:workers";
import type { ObjectClass } from "../../workers/counting.ts";
import { FIRST_USE_MS, ROUND_TRIP_MS } from "../delays.ts";

/* Puts distance between a Worker and its objects, from outside the code that is measured. */

/** The answers that have come back to this isolate from any object. */
export let answers = 0;

/** Puts every object a round trip away from this isolate. The Worker keeps the `env` that it was loaded with. */
export function moveObjectsAway(): void {
  const ofEveryNamespace = Object.getPrototypeOf(Reflect.get(env, "KEYS"));
  for (const method of ["get", "getByName"]) {
    const original = ofEveryNamespace[method];
    ofEveryNamespace[method] = function (this: unknown, ...parameters: unknown[]) {
      return farStub(Reflect.apply(original, this, parameters));
    };
  }
}

function farStub(stub: object): object {
  return new Proxy(stub, {
    get:
      (_, method) =>
      async (...parameters: unknown[]) => {
        await scheduler.wait(ROUND_TRIP_MS / 2);
        try {
          return await Reflect.apply(Reflect.get(stub, method), stub, parameters);
        } finally {
          await scheduler.wait(ROUND_TRIP_MS / 2);
          answers++;
        }
      },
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

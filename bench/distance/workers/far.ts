import type { ObjectClass } from "../../workers/counting.ts";
import { FIRST_USE_MS, ROUND_TRIP_MS } from "../delays.ts";

/* Puts distance between a Worker and its objects, from outside the code that is measured. */

interface Bindings {
  KEYS: DurableObjectNamespace;
}

/** The answers that have come back to this isolate from any object. */
let answers = 0;

/**
 * The Worker, a round trip away from its objects. Its responses say in `Waited` whether they waited for one, and in
 * `Held-Ms` how long the Worker had the request.
 *
 * The application does no I/O, so a request that waits for nothing is finished before the isolate handles any other
 * event. It has waited if an object's answer arrived in its lifetime, which holds however slow the machine is, and
 * whichever request made the call.
 */
export function farFromObjects(worker: Required<Pick<ExportedHandler, "fetch">>): ExportedHandler<Bindings> {
  // Weir keeps what it knows by namespace, so every request must see the same one.
  let farEnv: Bindings | undefined;
  return {
    async fetch(request, env, ctx) {
      farEnv ??= { ...env, KEYS: farNamespace(env.KEYS) };
      const [answersBefore, startedAtMs] = [answers, performance.now()];
      const response = await worker.fetch(request, farEnv, ctx);
      response.headers.set("Waited", `${answers > answersBefore}`);
      response.headers.set("Held-Ms", `${performance.now() - startedAtMs}`);
      return response;
    },
  };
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

/** The namespace, a round trip away. */
export function farNamespace(namespace: DurableObjectNamespace): DurableObjectNamespace {
  return wrapMethods(namespace, (call, name) =>
    name === "get" || name === "getByName" ? farStub(call()) : call(),
  );
}

function farStub(stub: unknown): object {
  return wrapMethods(stub as object, async (call) => {
    await scheduler.wait(ROUND_TRIP_MS / 2);
    try {
      return await call();
    } finally {
      await scheduler.wait(ROUND_TRIP_MS / 2);
      answers++;
    }
  });
}

function wrapMethods<Target extends object>(
  target: Target,
  around: (call: () => unknown, name: string | symbol) => unknown,
): Target {
  return new Proxy(target, {
    get:
      (_, name) =>
      (...parameters: unknown[]) =>
        around(() => Reflect.apply(Reflect.get(target, name) as () => unknown, target, parameters), name),
  });
}

import { farNamespace } from "../../distance/workers/far.ts";

type Bindings = Record<"KEYS" | "MONITOR", DurableObjectNamespace>;

/** The Worker, a round trip away from the keys' objects and from the monitor. */
export function farFromAllObjects(
  worker: Required<Pick<ExportedHandler, "fetch">>,
): ExportedHandler<Bindings> {
  // Weir keeps what it knows by `env`, so every request must see the same one.
  let farEnv: Bindings | undefined;
  return {
    fetch(request, env, ctx) {
      farEnv ??= { ...env, KEYS: farNamespace(env.KEYS), MONITOR: farNamespace(env.MONITOR) };
      return worker.fetch(request, farEnv, ctx);
    },
  };
}

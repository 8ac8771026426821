import { JURISDICTIONS } from "../bounds.ts";
import type { KeyObjectProtocol } from "../engine/protocol.ts";

/**
 * Another object of the same class and jurisdiction. An object is not told under which name its namespace is bound, so
 * it looks for the one in which its own key leads to itself.
 */
export function siblingOf(
  ctx: DurableObjectState,
  env: unknown,
  ownKey: string,
  key: string,
): KeyObjectProtocol {
  const bindings = [env, ctx.exports].flatMap((all) => Object.values(all ?? {})) as DurableObjectNamespace[];
  // A service binding has a method of every name, and calling one would send it the key.
  const namespaces = bindings.filter((one) => /DurableObjectNamespace$/.test(one?.constructor?.name));
  for (const jurisdiction of [undefined, ...JURISDICTIONS]) {
    for (const namespace of namespaces) {
      const objects = jurisdiction ? namespace.jurisdiction(jurisdiction as never) : namespace;
      if (objects.idFromName(ownKey).equals(ctx.id)) return objects.getByName(key) as never;
    }
  }
  throw new Error("the Worker that exports KeyObject has no binding to it");
}

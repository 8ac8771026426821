import { env } from "cloudflare:workers";

/** Has every call from this isolate to an object go through `around`. The Worker keeps the `env` that it was loaded with. */
export function aroundEachCall(around: (call: () => unknown) => Promise<unknown>): void {
  const wrap = (stub: object) =>
    new Proxy(stub, {
      get:
        (_, method) =>
        (...parameters: unknown[]) =>
          around(() => Reflect.apply(Reflect.get(stub, method), stub, parameters)),
    });
  const ofEveryNamespace = Object.getPrototypeOf(Reflect.get(env, "KEYS"));
  for (const method of ["get", "getByName"]) {
    const original = ofEveryNamespace[method];
    ofEveryNamespace[method] = function (this: unknown, ...parameters: unknown[]) {
      return wrap(Reflect.apply(original, this, parameters));
    };
  }
}
